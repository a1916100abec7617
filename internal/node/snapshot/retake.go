package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/inventory"
)

// CheckRetake refuses to give up the snapshot named old for one of VMs that are not there.
// CheckTake only warns of those, since a first snapshot that fails loses nothing.
func (s Service) CheckRetake(ctx context.Context, old string, spec Spec) error {
	return each(s.read(ctx, spec.Name, spec.IDs, nil), func(m *member) error {
		summary := "Snapshot " + old + " would be deleted for one that cannot be taken"
		switch {
		case s.Nodes.Inventory.Plan.WillCreate(m.id):
		case m.gone():
			return problem.At("vm_ids", summary, "There is no VM %d. Correct the id, or take it out of vm_ids. "+
				"If a pve_k8s_node_vm of this plan creates it, take the id from that resource. If anything else does, apply that first.", m.id)
		case errors.Is(m.err, inventory.ErrUnreachable):
			return problem.At("vm_ids", summary, "%w\n\nMend that, or leave name and vm_ids as they were.", m.err)
		}
		return nil
	})
}

// RollbackAdvice says what can still be rolled back of a set, whose snapshot the VMs in have hold.
func (s Service) RollbackAdvice(ctx context.Context, set Set, have []int) string {
	const only = "To roll back the VMs that can, keep the name and set vm_ids = [%s]."
	if len(have) == 0 {
		return "No VM has the snapshot any more, so nothing can be rolled back."
	}
	members := where(s.read(ctx, set.Name, have, set.UUIDs), func(m *member) bool { return m.in(set.ID) })
	others := where(members, func(m *member) bool { return !slices.Contains(m.mark.ControlPlanes, m.id) })
	if len(others) == len(members) {
		return fmt.Sprintf(only, list(have))
	}
	_, err := s.checkWhole(ctx, members)
	if quorum := 2*(len(members)-len(others)) > len(members[0].mark.ControlPlanes); quorum && err == nil {
		return fmt.Sprintf(only, list(have))
	}
	text := "The control planes cannot be rolled back, since they go back only together and not all of them have the snapshot. " +
		"To take the cluster's objects back, restore a snapshot of etcd."
	if len(others) > 0 {
		text += " " + fmt.Sprintf(only, list(idsOf(others)))
	}
	return text
}
