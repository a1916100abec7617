package manifests

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	if err != nil || !slices.ContainsFunc(secret.ManagedFields, func(m metav1.ManagedFieldsEntry) bool { return m.Manager == kube.FieldManager }) {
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
