package node

import (
	"context"

	"terraform-provider-pve/internal/client/proxmox"
)

// unseenClone is the node of a create that lost sight of its clone, as after Ctrl-C. It has an id and
// a claim but no UUID, which is enough for a destroy to find the VM if it comes to be.
func (b *build) unseenClone(ctx context.Context, err error) *Node {
	if b.entry == nil || b.entry.id == 0 || ctx.Err() == nil && !proxmox.IsOutcomeUnknown(err) {
		return nil
	}
	n := &Node{Spec: b.spec, Record: newRecord(), Identity: Identity{ID: b.entry.id, Claim: b.claim}}
	n.Spec.ID = n.ID
	return n
}

func (n *Node) isUnseenClone() bool { return n.UUID == "" && n.Claim != "" }

// deleteUnseenClone destroys the VM only if it bears the claim. It has never run, so it has no Node.
func (s *Service) deleteUnseenClone(ctx context.Context, n Node) error {
	_ = s.awaitOldClones(ctx, n.Spec) // Its template may be gone, and then so is the task.
	m, err := s.find(ctx, Identity{ID: n.ID, Claim: n.Claim, quiet: true})
	if err == nil && m.config.Current["lock"] == "clone" {
		err = m.awaitUnlocked(ctx)
	}
	if err != nil || m.mark == nil {
		return ignoreGone(err)
	}
	m.pinUUID()
	if err := m.set(ctx, proxmox.Settings{"protection": ""}); err != nil {
		return ignoreGone(err)
	}
	if err := m.PowerOff(ctx); err != nil {
		return ignoreGone(err)
	}
	return ignoreGone(s.destroy(ctx, m, n.Spec))
}
