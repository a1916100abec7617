package rollout

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/cluster/drain"
)

// vacate drains the machine's Node, if it has one, and returns it as it was before. It refuses
// a removal that would erase local volumes.
func (m *member) vacate(ctx context.Context, machine Machine) (*corev1.Node, error) {
	if m.client == nil {
		return nil, nil
	}
	m.log(ctx, "Checking that the Node is this machine's")
	if err := m.call(ctx, "list the Nodes", m.checkOwn); err != nil {
		return nil, err
	}
	found, err := m.find(ctx)
	if err == nil && m.erases(machine) {
		err = m.checkVolumes(ctx, drain.Erasure{})
	}
	if found == nil || err != nil {
		return nil, err
	}
	running := true
	if machine != nil {
		if running, err = machine.Running(ctx); err != nil {
			return nil, err
		}
	}
	if err = m.drain(ctx, running); err == nil && m.erases(machine) {
		err = m.checkVolumes(ctx, drain.Erasure{}) // A claim can bind until the cordon holds.
	}
	return found, err
}

// forget removes what would keep the name from joining again, unless it is another machine's by now.
func (m *member) forget(ctx context.Context) error {
	if m.client == nil {
		return nil
	}
	var last *corev1.Node
	err := m.withNode(ctx, "delete", func(ctx context.Context, found *corev1.Node) error {
		m.log(ctx, "Deleting the Node")
		last = found
		return m.client.CoreV1().Nodes().Delete(ctx, found.Name, *metav1.NewPreconditionDeleteOptions(string(found.UID)))
	})
	if err != nil || m.stranger {
		return err
	}
	return m.deleteNodePassword(ctx, last)
}
