package rollout

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
)

const controllerRemovalTimeout = 5 * time.Minute

// controllerOf returns nil unless the control planes' distribution manages etcd's members itself.
func controllerOf(controlPlanes []Peer) *distro.NodeController {
	for _, p := range controlPlanes {
		if controller := all.ControllerOf(p.found); controller != nil {
			return controller
		}
	}
	return nil
}

// leaveEtcdByAnnotation asks the distribution's own controller, and waits for its confirmation.
func (m *member) leaveEtcdByAnnotation(ctx context.Context, controller *distro.NodeController) error {
	request := controller.RemoveAnnotation
	patience, cancel := context.WithTimeout(ctx, min(controllerRemovalTimeout, m.policy.Timeout))
	defer cancel()
	err := wait.Until(patience, func(ctx context.Context) (left bool, err error) {
		left = true
		err = m.withNode(ctx, "annotate", func(ctx context.Context, found *corev1.Node) error {
			// The controller resets the request when it finds the confirmation of an earlier member.
			if left = !controller.IsEtcdMember(found); left || found.Annotations[request] == "true" {
				return nil
			}
			return annotate(ctx, m.client, found.Name, request, `"true"`)
		})
		return left, err
	})
	if err != nil && ctx.Err() == nil && patience.Err() != nil {
		return problem.New(m.node.Name+" could not leave etcd",
			"Its Node has %s=true, and %s has not confirmed. Its VM keeps running. Look at the servers' logs and run again.", request, controller.Title)
	}
	return err
}

// deleteNodePassword frees the name: the Secret binds it to its first machine, and can outlive the Node.
func (m *member) deleteNodePassword(ctx context.Context, last *corev1.Node) error {
	for _, controller := range all.NodeControllers() {
		name := m.node.Name + controller.PasswordSuffix
		err := m.call(ctx, "delete the Secret "+name, func(ctx context.Context) error {
			err := m.client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})
			if !apierrors.IsForbidden(err) {
				return ignoreGone(err)
			}
			if controller.Manages(last) {
				problem.Warn(ctx, problem.New("The name "+m.node.Name+" may not be able to join again",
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
