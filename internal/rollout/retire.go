// Package rollout takes nodes out of a Kubernetes cluster without hurting what runs on it.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/kube"
	"terraform-provider-pve/internal/problem"
)

// ForceRemovalVariable lists nodes to retire whatever stands in the way. It is a variable because
// a node that has left the configuration has no attribute left to edit.
const ForceRemovalVariable = "PVE_FORCE_REMOVAL"

// Machine is the VM that a node runs on.
type Machine interface {
	Running(ctx context.Context) (bool, error)
	// PowerOff returns once the machine is off. It may be off already.
	PowerOff(ctx context.Context) error
}

// Retire drains the node, powers its machine off and deletes its Node, in that order: a kubelet
// that outlives its Node registers it again. On success the machine is off, also when it had no
// Node. When the drain fails the machine keeps running. machine is nil when it is out of our reach.
func Retire(ctx context.Context, client *kube.Client, node Node, policy DrainPolicy, machine Machine) error {
	policy.Timeout = cmp.Or(policy.Timeout, DefaultDrainTimeout)
	m := &member{client: client, node: node, policy: policy, forced: removalForced(node.Name)}

	found, err := m.vacate(ctx, machine)
	if errors.Is(err, errUnreachable) {
		return m.retireUnreachable(ctx, machine, err)
	} else if err != nil {
		return err
	}
	if err := m.powerOff(ctx, machine); err != nil {
		return err
	}
	// Also when there was no Node before: a machine that was booting may have registered since.
	err = m.deleteNode(ctx)
	switch {
	case errors.Is(err, errUnreachable) && (m.forced || (found != nil && machine != nil && isControlPlane(found))):
		// The API server went with this control plane, so trying again could never succeed.
		m.warnOfLeftover(ctx, "The Kubernetes API server stopped answering before the Node was deleted.")
		return nil
	case err == nil && machine == nil && found != nil && readiness(found) != corev1.ConditionUnknown:
		m.warnOfKubelet(ctx)
	}
	return err
}

// vacate drains the machine's Node, if it has one, and returns it.
func (m *member) vacate(ctx context.Context, machine Machine) (*corev1.Node, error) {
	m.log(ctx, "Checking that the Node is this machine's")
	found, err := m.find(ctx)
	if found == nil || err != nil {
		return nil, err
	}
	running := true
	if machine != nil {
		if running, err = machine.Running(ctx); err != nil {
			return nil, err
		}
	}
	return found, m.drain(ctx, running)
}

func (m *member) retireUnreachable(ctx context.Context, machine Machine, cause error) error {
	if m.forced {
		m.warnOfLeftover(ctx, "The Kubernetes API server cannot be reached, and "+ForceRemovalVariable+" names this node, so it was not drained.")
		return m.powerOff(ctx, machine)
	}
	p, ok := errors.AsType[*problem.Problem](cause)
	if !ok {
		return cause
	}
	return problem.New(p.Summary, "%w\n\nThe machine was left as it is. If the cluster is gone for good, run again with %s=%s.",
		p.Cause, ForceRemovalVariable, m.node.Name)
}

func (m *member) powerOff(ctx context.Context, machine Machine) error {
	if machine == nil {
		return nil
	}
	m.log(ctx, "Powering the machine off")
	return machine.PowerOff(ctx)
}

func (m *member) deleteNode(ctx context.Context) error {
	return m.withNode(ctx, "delete", func(ctx context.Context, found *corev1.Node) error {
		m.log(ctx, "Deleting the Node")
		return m.client.CoreV1().Nodes().Delete(ctx, found.Name, *metav1.NewPreconditionDeleteOptions(string(found.UID)))
	})
}

func removalForced(name string) bool {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return slices.Contains(strings.FieldsFunc(os.Getenv(ForceRemovalVariable), isSeparator), name)
}

func (m *member) warnOfStranger(ctx context.Context, found *corev1.Node) {
	problem.Warn(ctx, problem.New("Node "+found.Name+" was left alone",
		"Nothing shows that it is the machine being retired: it reports system UUID %q and provider id %q, and the machine has %q and %q. "+
			"If that Node is stale, run `kubectl delete node %s`.",
		found.Status.NodeInfo.SystemUUID, found.Spec.ProviderID, m.node.UUID, m.node.ProviderID, found.Name))
}

func (m *member) warnOfLeftover(ctx context.Context, why string) {
	problem.Warn(ctx, problem.New("Node "+m.node.Name+" may still be registered",
		"%s If the cluster lives on, run `kubectl delete node %s`.", why, m.node.Name))
}

func (m *member) warnOfKubelet(ctx context.Context) {
	problem.Warn(ctx, problem.New("Node "+m.node.Name+" may register again",
		"It was drained and deleted, but its machine was not powered off, and a kubelet registers again when it restarts. "+
			"Destroy or stop the machine. With vm_id and vm_uuid set, it is powered off first."))
}
