package manifests

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/pve/token"
)

// AddonSecret returns an add-on's Secret if this provider applied it, or else nil. Helm or GitOps
// would undo a change to one of theirs.
func AddonSecret(ctx context.Context, client *kube.Client, addon token.Addon) (*corev1.Secret, error) {
	namespace, name := addons.SecretName(addon)
	secret, err := client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil || !slices.ContainsFunc(secret.ManagedFields, managedByUs) {
		return nil, err
	}
	return secret, nil
}

// SetKey changes one key of such a Secret, and restarts its pods if that is due. It fails with a
// conflict if the Secret has changed since it was read.
func SetKey(ctx context.Context, client *kube.Client, live *corev1.Secret, key, value string) error {
	// An apply removes whatever it leaves out of its manager's fields.
	ours, err := applycorev1.ExtractSecret(live, kube.FieldManager)
	if err != nil {
		return err
	}
	text, err := json.Marshal(ours.WithResourceVersion(live.ResourceVersion).WithData(map[string][]byte{key: []byte(value)}))
	if err != nil {
		return err
	}
	o := object{Unstructured: &unstructured.Unstructured{}}
	if err := o.UnmarshalJSON(text); err != nil {
		return err
	}
	a := newAPI(client)
	mark, err := a.write(ctx, o)
	if apierrors.IsConflict(err) || kube.IsUnavailable(err) {
		return err
	} else if err != nil {
		return fmt.Errorf("writing %s: %s", o.ref(), o.redact(err.Error()))
	}
	if mark == "" {
		return nil
	}
	return a.restart(ctx, live.Namespace, map[string]string{live.Name: mark})
}

// Lagging is a workload that still has pods from before its last change.
type Lagging struct {
	Ref
	// Rolls is true if it replaces them by itself.
	Rolls bool
}

// FirstLagging returns such a workload among those that use a Secret, or nil.
func FirstLagging(ctx context.Context, client *kube.Client, secret *corev1.Secret) (*Lagging, error) {
	workloads, err := listWorkloads(ctx, client, secret.Namespace)
	for _, w := range workloads {
		if w.lags && slices.Contains(secretsOf(w.pod), secret.Name) {
			return &Lagging{w.Ref, w.rolls}, nil
		}
	}
	return nil, err
}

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
