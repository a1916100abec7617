package kubenode

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/all"
)

// Delete removes the Node and whatever else would keep its name from joining again, unless the name is another machine's.
func (h *Handle) Delete(ctx context.Context) error {
	if h.Client == nil {
		return nil
	}
	var deleted *corev1.Node
	err := h.With(ctx, "delete", func(ctx context.Context, found *corev1.Node) error {
		h.Log(ctx, "Deleting the Node")
		deleted = found
		return h.Client.CoreV1().Nodes().Delete(ctx, found.Name, *metav1.NewPreconditionDeleteOptions(string(found.UID)))
	})
	if err != nil || h.NameTaken {
		return err
	}
	return h.deletePassword(ctx, deleted)
}

// deletePassword removes the Secret by which some distributions bind a name to its first machine. It can outlive the Node.
func (h *Handle) deletePassword(ctx context.Context, deleted *corev1.Node) error {
	for _, controller := range all.NodeControllers() {
		name := h.Name + controller.PasswordSuffix
		err := h.Retry(ctx, "delete the Secret "+name, func(ctx context.Context) error {
			err := h.Client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})
			if !apierrors.IsForbidden(err) {
				return IgnoreNotFound(err)
			}
			if controller.Manages(deleted) {
				problem.Warn(ctx, problem.New("The name "+h.Name+" may not be able to join again",
					"The kubeconfig's user may not delete Secrets. Run: kubectl -n kube-system delete secret %s", name))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
