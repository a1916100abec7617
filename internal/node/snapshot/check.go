package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/inventory"
)

// CheckTake refuses at plan what Take would. complete tells that none of the ids is unknown.
func (s Service) CheckTake(ctx context.Context, spec Spec, complete bool) error {
	members := s.read(ctx, spec.Name, spec.IDs, nil)
	for _, m := range members {
		// The same apply may create it, or its host may be back by then.
		if m.gone() || errors.Is(m.err, inventory.ErrUnreachable) {
			problem.Warn(ctx, problem.At("vm_ids", fmt.Sprintf("VM %d cannot be snapshotted now", m.id), "Unless that changes, the apply fails: %w", m.readError()))
			m.err, m.Machine, complete = nil, nil, false
		}
	}
	if err := each(members, (*member).readError); err != nil {
		return err
	}
	members = where(members, func(m *member) bool { return m.Machine != nil })
	err := each(members, func(m *member) error { return m.checkTake(ctx, spec.Drain) })
	if complete {
		_, partial := s.checkAllControlPlanes(ctx, members)
		err = errors.Join(err, partial)
	}
	return err
}

func (m *member) readError() error {
	if m.gone() {
		return problem.At("vm_ids", fmt.Sprintf("There is no VM %d", m.id), "Take the id from the VM's resource, or out of vm_ids.")
	}
	return m.err
}

// checkTake refuses a VM that cannot be snapshotted. Before a drain, attached CSI volumes are no error, since the
// drain may detach them.
func (m *member) checkTake(ctx context.Context, beforeDrain bool) error {
	switch foreign := m.foreignDisks(m.Config.Current); {
	case m.Config.Current.IsTemplate():
		return problem.At("vm_ids", m.String()+" is a template", "A template takes no snapshots. Take it out of vm_ids.")
	case m.identity().UUID == "":
		return problem.At("vm_ids", m.String()+" has no SMBIOS UUID",
			"Nothing would tell it from a later VM with its id. Run on %s: qm set %d --smbios1 uuid=$(uuidgen)", m.At.Host, m.id)
	case m.snapshot != nil && m.snapshotMark == nil:
		return problem.At("name", m.String()+" already has a snapshot named "+m.name, "It is not this provider's, and is left alone. Choose another name.")
	case len(foreign) > 0 && beforeDrain:
		return nil
	case len(foreign) > 0:
		return m.volumesAttached(foreign)
	}
	return m.Retry(ctx, func() error {
		if able, err := m.API.CanSnapshot(ctx, m.At); able || err != nil {
			return err
		}
		return problem.At("vm_ids", "The storage of "+m.String()+" cannot take snapshots",
			"At least one of its disks cannot:\n%s\n\nMove it to LVM-thin, ZFS or Ceph, or to a qcow2 file, with `qm disk move`. Or take the VM out of vm_ids.",
			bullets(disks(m.Config.Current)))
	})
}

func (m *member) volumesAttached(foreign []proxmox.Drive) error {
	advice := "Set drain = {}, which moves their pods away first."
	if m.drained {
		advice = "The node was drained, and these stayed. A DaemonSet's pod may use them, or the CSI driver has yet to detach them: " +
			"`kubectl get volumeattachments` shows which. Remove such a pod from the node, wait until its volume is detached, and apply again."
	}
	return problem.At("vm_ids", m.String()+" has CSI volumes attached",
		"A snapshot takes in every attached disk, and a rollback would revert these too, even while another node uses them:\n%s\n\n%s",
		bullets(foreign), advice)
}

// disks returns the drives that a snapshot takes in.
func disks(settings proxmox.Settings) []proxmox.Drive {
	return slices.DeleteFunc(settings.Drives(), func(d proxmox.Drive) bool { return d.IsCloudInit() || d.Properties.Get("media") == "cdrom" })
}

// foreignDisks returns those that are named for another id, as the CSI driver's are.
func (m *member) foreignDisks(settings proxmox.Settings) []proxmox.Drive {
	return slices.DeleteFunc(disks(settings), func(d proxmox.Drive) bool { return d.Owner() == m.id || d.Storage() == "" })
}

func bullets(drives []proxmox.Drive) string {
	lines := make([]string, len(drives))
	for i, d := range drives {
		lines[i] = "  - " + d.Slot + ": " + d.Volume()
	}
	return strings.Join(lines, "\n")
}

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

// RollbackAdvice says what can still be rolled back of a set, when only the VMs in have still have its snapshot.
func (s Service) RollbackAdvice(ctx context.Context, set Set, have []int) string {
	const only = "To roll back the VMs that can, keep the name and set vm_ids = [%s]."
	if len(have) == 0 {
		return "No VM has the snapshot any more, so nothing can be rolled back."
	}
	members := where(s.read(ctx, set.Name, have, set.UUIDs), func(m *member) bool { return m.inSet(set.ID) })
	others := where(members, func(m *member) bool { return !slices.Contains(m.snapshotMark.ControlPlanes, m.id) })
	if len(others) == len(members) {
		return fmt.Sprintf(only, joinIDs(have))
	}
	_, err := s.checkAllControlPlanes(ctx, members)
	if quorum := 2*(len(members)-len(others)) > len(members[0].snapshotMark.ControlPlanes); quorum && err == nil {
		return fmt.Sprintf(only, joinIDs(have))
	}
	text := "The control planes cannot be rolled back, since they go back only together and not all of them have the snapshot. " +
		"To take the cluster's objects back, restore a snapshot of etcd."
	if len(others) > 0 {
		text += " " + fmt.Sprintf(only, joinIDs(idsOf(others)))
	}
	return text
}
