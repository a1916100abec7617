package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/distro/inplace"
	"terraform-provider-pve/internal/node/agent"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// GuestEdits returns the edits of a node that its guest agent can make now: login keys, time servers and new mounts.
// It warns of those that it cannot make. With none due, it sends no request.
func (s *Service) GuestEdits(ctx context.Context, n *state.Node) ([]state.GuestEdit, error) {
	edits := n.Record.GuestEdits(n.Spec)
	if len(edits) == 0 {
		return nil, nil
	}
	m, err := vm.Find(ctx, s.Inventory, n.Identity)
	var obstacle error
	switch {
	case errors.Is(err, inventory.ErrUnreachable), errors.Is(err, vm.ErrGone):
		obstacle = errors.New("its VM cannot be reached")
	case err != nil:
		return nil, err
	default:
		obstacle = whyNoGuestEdits(ctx, m, n, edits)
	}
	switch after := n.AfterGuestEdits(edits); {
	case after.NeededRoll() == mark.Rebuild: // That makes them too.
		return nil, nil
	case obstacle == nil, agent.IsSilent(obstacle) && n.NeededRoll() == mark.Rebuild: // A disk is not erased for an agent that may be back in a moment.
		return edits, nil
	}
	until := "Until that is mended or the node is rebuilt"
	if n.NeededRoll() == mark.Rebuild {
		until = "So this apply rebuilds the node, and until then"
	}
	if slices.Contains(edits, state.Keys) {
		problem.Warn(ctx, problem.At("cloud_init.ssh_keys", "The old SSH keys still work on nodes of "+n.Spec.Cluster,
			"The keys of %s cannot be changed in place, because %w.\n\n%s, a key that you removed still works, and one that you added does not.", n.Spec.Name, obstacle, until))
	} else if slices.Contains(edits, state.TimeServers) {
		problem.Warn(ctx, problem.New("Nodes of "+n.Spec.Cluster+" keep their old time servers", "Those of %s cannot be changed in place, because %w.", n.Spec.Name, obstacle))
	}
	if slices.Contains(edits, state.Mounts) {
		problem.Warn(ctx, problem.At("data_disks", "Nodes of "+n.Spec.Cluster+" do not mount their new disks yet",
			"Those of %s cannot be mounted in place, because %w.\n\n%s, what is written to the path goes to the boot disk.", n.Spec.Name, obstacle, until))
	}
	return nil, nil
}

func whyNoGuestEdits(ctx context.Context, m *vm.Machine, n *state.Node, edits []state.GuestEdit) error {
	_, hasSeedDisk := proxmox.DiskBySerial(m.Config.Next, spec.SeedSerial)
	switch {
	case !hasSeedDisk && n.Record.Snippets == nil && !slices.Equal(edits, []state.GuestEdit{state.Mounts}):
		return errors.New("it has Proxmox's own cloud-init drive, which holds the old ones. With user data it would not")
	case len(strings.Join(n.Spec.CloudInit.SSHKeys, "\n")) > inplace.MaxKeysKiB<<10:
		return fmt.Errorf("its keys take more than the %d KiB that fit into a request. Give fewer", inplace.MaxKeysKiB)
	case m.Mark == nil:
		return errors.New("its VM has yet to be marked as this node. Apply twice")
	}
	return agent.Check(ctx, m)
}

// editGuest makes the edits that the guest agent can, but for the mounts, whose disks may not be attached yet.
func (s *Service) editGuest(ctx context.Context, n *state.Node) error {
	edits, err := s.GuestEdits(ctx, n)
	if slices.Contains(edits, state.Mounts) { // The plan has announced no rebuild, whatever the guest then says.
		n.Spec.Rollout.Rebuild = false
	}
	if edits = slices.DeleteFunc(edits, func(edit state.GuestEdit) bool { return edit == state.Mounts }); len(edits) == 0 {
		return err
	}
	m, err := vm.Find(ctx, s.Inventory, n.Identity)
	if err != nil {
		return err
	}
	if slices.Contains(edits, state.Keys) {
		if err := setKeys(ctx, m, n.Spec); err != nil {
			return problem.At("cloud_init.ssh_keys", "The SSH keys of "+n.Spec.Name+" were not changed", "The old ones may still work, because %w. Apply again.", err)
		}
	}
	if slices.Contains(edits, state.TimeServers) {
		if _, err := agent.Run(ctx, m, inplace.SetTimeServers(n.Spec.CloudInit.UserData.Text)); err != nil {
			return problem.New("The time servers of "+n.Spec.Name+" were not changed", "That is because %w. Apply again.", err)
		}
	}
	*n = n.AfterGuestEdits(edits)
	return nil
}

// setKeys notes in the mark that it is at work, so that a key is not forgotten if the state is never saved.
func setKeys(ctx context.Context, m *vm.Machine, desired spec.Node) error {
	login := desired.SeedOn(m.Config.Next).Login()
	if err := m.EditMark(ctx, func(mk *mark.Node) { mk.SetKeys(mark.UnknownKeys) }); err != nil {
		return err
	}
	if _, err := agent.Run(ctx, m, inplace.SetKeys(login.SSHKeys, login.Username)); err != nil {
		return err
	}
	return m.EditMark(ctx, func(mk *mark.Node) { mk.SetKeys(state.KeysDigest(desired.CloudInit.SSHKeys)) })
}

// mountDisks has the running guest mount the disks that have been given a path.
func (u update) mountDisks(ctx context.Context) error {
	n := u.node
	mounts := n.Record.NewMounts(n.Spec)
	if len(mounts) == 0 {
		return nil
	}
	if edits, err := u.service.GuestEdits(ctx, n); !slices.Contains(edits, state.Mounts) {
		return err
	}
	if err := u.machine.Reload(ctx); err != nil {
		return err
	}
	for _, mount := range mounts {
		if _, attached := proxmox.DiskBySerial(u.machine.Config.Current, mount.Serial); !attached {
			problem.Warn(ctx, problem.At(spec.MountAttribute(mount.Serial), "The disk "+mount.Serial+" of "+n.Spec.Name+" is not mounted yet",
				"The VM gets it only at its next start. Apply again after that."))
			return nil
		}
	}
	output, err := agent.Run(ctx, u.machine, inplace.MountDisks(mounts))
	if err != nil {
		return problem.At("data_disks", "The disks of "+n.Spec.Name+" were not mounted", "That is because %w. Mend that and apply again, or remove mount_path.", err)
	}
	for _, mount := range mounts {
		if slices.Contains(strings.Split(output, "\n"), "occupied "+mount.Serial) {
			n.Record.NoteOccupied(mount.Path)
			problem.Warn(ctx, problem.At(spec.MountAttribute(mount.Serial), "The disk "+mount.Serial+" of "+n.Spec.Name+" is not mounted yet",
				"The running guest has files in %s, which the disk would hide. The node is outdated until it is rebuilt: with rollout.rebuild, apply again.", mount.Path))
		}
	}
	*n = n.AfterGuestEdits([]state.GuestEdit{state.Mounts})
	return nil
}
