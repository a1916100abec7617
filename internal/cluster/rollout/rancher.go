package rollout

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

// k3s and RKE2 share the code that manages etcd and node passwords, under their own names.
var rancherDistributions = []string{"k3s", "rke2"}

const rancherRemovalTimeout = 5 * time.Minute

func etcdAnnotation(distribution, name string) string {
	return "etcd." + distribution + ".cattle.io/" + name
}

// distributionOf returns k3s, rke2 or "".
func distributionOf(node *corev1.Node) string {
	for _, d := range rancherDistributions {
		if node != nil && (strings.Contains(node.Status.NodeInfo.KubeletVersion, "+"+d) ||
			node.Annotations[etcdAnnotation(d, "node-name")]+node.Annotations[etcdAnnotation(d, "removed-node-name")] != "") {
			return d
		}
	}
	return ""
}

func rancherDistribution(controlPlanes []Peer) string {
	for _, p := range controlPlanes {
		if d := distributionOf(p.found); d != "" {
			return d
		}
	}
	return ""
}

// rancherMember is false for a server on an outside datastore, and for one that has left.
func rancherMember(node *corev1.Node, distribution string) bool {
	if node == nil {
		return false
	}
	name := node.Annotations[etcdAnnotation(distribution, "node-name")]
	return name != "" && name != node.Annotations[etcdAnnotation(distribution, "removed-node-name")]
}

// leaveRancherEtcd asks the distribution's own controller, and waits for its confirmation.
func (m *member) leaveRancherEtcd(ctx context.Context, distribution string) error {
	request := etcdAnnotation(distribution, "remove")
	patience, cancel := context.WithTimeout(ctx, min(rancherRemovalTimeout, m.policy.Timeout))
	defer cancel()
	err := wait.Until(patience, func(ctx context.Context) (left bool, err error) {
		left = true
		err = m.withNode(ctx, "annotate", func(ctx context.Context, found *corev1.Node) error {
			// The controller resets the request when it finds the confirmation of an earlier member.
			if left = !rancherMember(found, distribution); left || found.Annotations[request] == "true" {
				return nil
			}
			return annotate(ctx, m.client, found.Name, request, `"true"`)
		})
		return left, err
	})
	if err != nil && ctx.Err() == nil && patience.Err() != nil {
		return problem.New(m.node.Name+" could not leave etcd",
			"Its Node has %s=true, and %s has not confirmed. Its VM keeps running. Look at the servers' logs and run again.", request, distribution)
	}
	return err
}

// deleteNodePassword frees the name: the Secret binds it to its first machine, and can outlive the Node.
func (m *member) deleteNodePassword(ctx context.Context, last *corev1.Node) error {
	for _, distribution := range rancherDistributions {
		name := m.node.Name + ".node-password." + distribution
		err := m.call(ctx, "delete the Secret "+name, func(ctx context.Context) error {
			err := m.client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})
			if !apierrors.IsForbidden(err) {
				return ignoreGone(err)
			}
			if distributionOf(last) == distribution {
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
