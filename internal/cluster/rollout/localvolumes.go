package rollout

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
)

// Erasure says which of a node's disks go. The zero value is all of them.
type Erasure struct {
	// Rebuild tells that only the boot disk goes, and Kept has the serials of the data disks.
	Rebuild bool
	Kept    []string
	// Mounts asks the guest for its file systems.
	Mounts func(context.Context) ([]drain.Mount, error)
	// Resumed tells that an earlier run, which checked the volumes, took the node down for a rebuild.
	Resumed bool
}

// NameIn returns the name under which the machine's volumes are found, or "" if that is another machine's Node.
func (n Node) NameIn(nodes []corev1.Node) (name string, registered bool) {
	name = n.Name
	for i := range nodes {
		switch found := &nodes[i]; {
		case n.Is(found) && (found.Name == n.Name || n.UUID != "" && sameUUID(n.UUID, found.Status.NodeInfo.SystemUUID)):
			return found.Name, true
		case found.Name == n.Name:
			name = ""
		}
	}
	return name, false
}

// Loss returns the local volumes that the erasure may cost. It asks the guest only if there are any.
func (e Erasure) Loss(ctx context.Context, s drain.Snapshot, node Node) drain.Loss {
	name, registered := node.NameIn(s.Nodes)
	loss := drain.Loss{Node: name, Rebuild: e.Rebuild}
	if name == "" || e.Resumed && !registered { // No pod has run on it since that check.
		return loss
	}
	loss.Volumes, _ = s.LocalVolumes(name)
	spare := func(mounts []drain.Mount) {
		loss.Volumes = slices.DeleteFunc(loss.Volumes, func(v drain.Volume) bool { return v.OnDisks(e.Kept, mounts) })
	}
	if spare(nil); len(loss.Volumes) == 0 || len(e.Kept) == 0 {
		return loss
	}
	mounts, err := e.Mounts(ctx)
	if spare(mounts); err != nil {
		loss.Doubt = fmt.Sprintf("The guest agent could not be asked where the data disks are mounted: %v", err)
	}
	return loss
}

// CheckVolumes refuses a rebuild that would erase local volumes. It is for before and after the drain.
func (t *Turn) CheckVolumes(ctx context.Context, e Erasure) error {
	return t.member.checkVolumes(ctx, e)
}

// erases tells that the node goes for good from a machine that still has its disks.
func (m *member) erases(machine Machine) bool {
	_, gone := machine.(Dead)
	return !m.rolling && !gone
}

func (m *member) checkVolumes(ctx context.Context, e Erasure) error {
	if m.client == nil || m.teardown || m.forced || m.policy.DeleteLocalVolumes {
		return nil
	}
	var s drain.Snapshot
	err := m.call(ctx, "look for local volumes on Node "+m.node.Name, func(ctx context.Context) error {
		if err := listVolumes(ctx, m.client, &s); err != nil || !s.HasLocalVolumes() {
			return err
		}
		nodes, err := m.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		pods, err := m.allPods(ctx)
		if err == nil {
			s.Nodes, s.Pods = nodes.Items, slices.Concat(pods.Items, m.evicted)
		}
		return err
	})
	if err != nil {
		return err
	}
	if loss := e.Loss(ctx, s, m.node); len(loss.Volumes) > 0 {
		return loss.Refusal(m.override(drain.Permission + " = true"))
	}
	return nil
}

// requireVolumesGivenUp is for a removal that would go on without the API server.
func (m *member) requireVolumesGivenUp(machine Machine, why string) error {
	if !m.erases(machine) || m.policy.DeleteLocalVolumes {
		return nil
	}
	return problem.Refuse(drain.Permission, "Cannot tell whether "+m.node.Name+" has local volumes",
		"The Kubernetes API server cannot be reached, and %s. Nothing was erased. Start a control plane and run again. To give up whatever is on the node, %s",
		why, m.override(drain.Permission+" = true"))
}
