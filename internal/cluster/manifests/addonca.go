package manifests

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/pve/token"
)

const (
	caVolume    = "proxmox-secret-ca"
	caDirectory = "/etc/proxmox-ca"
)

// mountCA hands the CA in an add-on's Secret to the pods of a namespace that read its configuration
// and have no CA of their own. Their charts mount that one key, so they could not connect once it
// tells them to verify.
func mountCA(ctx context.Context, client *kube.Client, namespace string) error {
	for _, addon := range []token.Addon{token.CCM, token.CSI} {
		if home, _ := addons.SecretName(addon); home != namespace {
			continue
		}
		secret, err := AddonSecret(ctx, client, addon)
		if apierrors.IsForbidden(err) { // Then it was not applied with these credentials.
			return nil
		} else if secret == nil || len(secret.Data[addons.CAKey]) == 0 {
			return err
		}
		workloads, err := listWorkloads(ctx, client, namespace)
		if err != nil {
			return err
		}
		for _, w := range workloads {
			if err := w.patchPod(ctx, client, caPatch(w.pod, secret.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// caPatch returns nil for a pod that needs none.
func caPatch(pod corev1.PodSpec, secret string) *applycorev1.PodSpecApplyConfiguration {
	holdsSecret := func(m corev1.VolumeMount) bool {
		return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
			return v.Name == m.Name && v.Secret != nil && v.Secret.SecretName == secret
		})
	}
	patch := applycorev1.PodSpec()
	for _, c := range pod.Containers {
		hasOwn := slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return strings.HasPrefix(e.Name, "SSL_CERT_") }) ||
			slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.MountPath, "/etc/ssl") })
		if !hasOwn && slices.ContainsFunc(c.VolumeMounts, holdsSecret) {
			patch.WithContainers(applycorev1.Container().WithName(c.Name).
				WithEnv(applycorev1.EnvVar().WithName("SSL_CERT_FILE").WithValue(path.Join(caDirectory, addons.CAKey))).
				WithVolumeMounts(applycorev1.VolumeMount().WithName(caVolume).WithMountPath(caDirectory).WithReadOnly(true)))
		}
	}
	if len(patch.Containers) == 0 {
		return nil
	}
	return patch.WithVolumes(applycorev1.Volume().WithName(caVolume).WithSecret(applycorev1.SecretVolumeSource().
		WithSecretName(secret).WithOptional(true).WithItems(applycorev1.KeyToPath().WithKey(addons.CAKey).WithPath(addons.CAKey))))
}

func (w workload) patchPod(ctx context.Context, client *kube.Client, pod *applycorev1.PodSpecApplyConfiguration) error {
	if pod == nil || w.Kind == "Pod" {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"spec": map[string]any{"template": map[string]any{"spec": pod}}})
	if err != nil {
		return err
	}
	return client.AppsV1().RESTClient().Patch(types.StrategicMergePatchType).Namespace(w.Namespace).Resource(strings.ToLower(w.Kind)+"s").Name(w.Name).
		Param("fieldManager", kube.FieldManager).Body(patch).Do(ctx).Error()
}

// mountCAs is for the add-ons that the set itself has installed.
func (s *Set) mountCAs(ctx context.Context, client *kube.Client) error {
	var done []string
	for _, o := range s.objects {
		if namespace := o.GetNamespace(); o.GetAPIVersion() == "apps/v1" && !slices.Contains(done, namespace) {
			done = append(done, namespace)
			if err := mountCA(ctx, client, namespace); err != nil {
				return err
			}
		}
	}
	return nil
}
