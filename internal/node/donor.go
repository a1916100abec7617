package node

import (
	"context"
	"errors"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/ownership"
)

// donorSpec names the VM that carries a template's disk to a node. No cluster's name has a slash,
// so it is never taken for a node.
func donorSpec(cluster, name string) Spec {
	return Spec{Name: name + "-donor", Settings: Settings{Cluster: cluster + "/donor", Role: Worker}}
}

// makeDonor clones the template onto a host, and returns the clone's boot disk. It never starts.
func (s *Service) makeDonor(ctx context.Context, node Spec, listing *proxmox.Listing, here *site) (string, error) {
	spec := donorSpec(node.Cluster, node.Name)
	spec.Template, spec.IDRange, spec.Pool, spec.Networks = node.Template, node.IDRange, node.Pool, node.Networks
	spec.Hosts, spec.LinkedClone = []string{here.host.Name}, here.template.linksOn(listing, here.host.Name)
	if !spec.LinkedClone {
		spec.Storage = here.storage.Name
	}
	// It takes no memory, and the range that the nodes fill may have no id to spare.
	spec.MemoryMiB, spec.OvercommitPercent = 1, 1<<20
	b := &build{service: s, spec: spec, claim: ownership.NewClaim()}
	err := b.obtain(ctx)
	if errors.Is(err, errNoFreeID) {
		s.ledger.release(b.entry)
		b.spec.IDRange = nil
		err = b.obtain(ctx)
	}
	defer s.ledger.release(b.entry)
	if err == nil {
		err = b.unprotect(ctx)
	}
	if err == nil {
		err = b.travel(ctx)
	}
	if err != nil {
		return "", err
	}
	disk, _ := bootDisk(b.machine.config.Next, b.machine.at.ID)
	return disk.Volume(), nil
}

func (s *Service) dropDonors(ctx context.Context, cluster, name string) error {
	spec := donorSpec(cluster, name)
	residents, err := s.currentResidents(ctx)
	if err != nil {
		return err
	}
	for _, r := range namesakes(residents, spec) {
		m, err := s.find(ctx, Identity{ID: r.id, Claim: r.mark.Claim})
		if err == nil && m.mark != nil {
			m.pinUUID()
			if err = m.set(ctx, proxmox.Settings{"protection": ""}); err == nil {
				err = s.destroy(ctx, m, spec)
			}
		}
		if ignoreGone(err) != nil {
			return err
		}
	}
	return nil
}
