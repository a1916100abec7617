package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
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
	members = lists.Where(members, func(m *member) bool { return m.Machine != nil })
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
		tpm := ""
		if m.Config.Current["tpmstate0"] != "" {
			tpm = " Before Proxmox 9.1, a TPM's state cannot be a qcow2 file."
		}
		return problem.At("vm_ids", "The storage of "+m.String()+" cannot take snapshots",
			"At least one of its disks cannot:\n%s\n\nMove it to LVM-thin, ZFS or Ceph, or to a qcow2 file, with `qm disk move`.%s Or take the VM out of vm_ids.",
			bullets(disks(m.Config.Current)), tpm)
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
	return strings.Join(lists.Map(drives, func(d proxmox.Drive) string { return "  - " + d.Slot + ": " + d.Volume() }), "\n")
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
	members := lists.Where(s.read(ctx, set.Name, have, set.UUIDs), func(m *member) bool { return m.inSet(set.ID) })
	others := lists.Where(members, func(m *member) bool { return !slices.Contains(m.snapshotMark.ControlPlanes, m.id) })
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

// checkAllControlPlanes refuses some but not all of a cluster's control planes, and returns the members that
// are control planes. The marks know our VMs, and Kubernetes, if it answers, knows any others.
func (s Service) checkAllControlPlanes(ctx context.Context, members []*member) (controlPlanes []int, err error) {
	missing, clusters := map[string]string{}, map[mark.Cluster]bool{}
	for _, m := range members {
		if mk := m.MarkOrZero(); mk.Role == mark.ControlPlane {
			controlPlanes, clusters[mk.ClusterRef()] = append(controlPlanes, m.id), true
		}
	}
	registered, answered := s.registered(ctx)
	if slices.ContainsFunc(registered, func(p health.Peer) bool { return p.ControlPlane && memberOf(members, p) != nil }) {
		for _, p := range registered {
			if m := memberOf(members, p); p.ControlPlane && m == nil {
				missing[p.Name] = "Node " + p.Name
			} else if p.ControlPlane {
				controlPlanes = append(controlPlanes, m.id)
			}
		}
	}
	for cluster := range clusters {
		peers, unreadable, err := s.Nodes.Members.List(ctx, cluster)
		if err != nil {
			return nil, err
		}
		for _, p := range peers {
			if p.Role == mark.ControlPlane && !slices.Contains(controlPlanes, p.ID) {
				missing[p.Name] = fmt.Sprintf("VM %d (%s)", p.ID, p.Name)
			}
		}
		for _, guest := range unreadable {
			// Proxmox forgets the names of a dead host's VMs after five minutes.
			if !answered && (guest.Name == "" || strings.HasPrefix(guest.Name, cluster.Name)) {
				missing[fmt.Sprint(guest.ID)] = fmt.Sprintf("perhaps VM %d, whose host %s is down", guest.ID, guest.Host)
			}
		}
	}
	if len(missing) > 0 {
		return nil, problem.At("vm_ids", "The snapshot has some but not all of the control planes",
			"It lacks %s. An etcd member that goes back in time alone forgets writes that it has confirmed, and the others do not take it back.\n\n"+
				"A snapshot has to hold all of them or none. If those are to be removed, apply that first.", strings.Join(slices.Sorted(maps.Values(missing)), ", "))
	}
	return slices.Compact(slices.Sorted(slices.Values(controlPlanes))), nil
}

// registered returns the cluster's Nodes. A cluster that is down is no error, since that is when a rollback is wanted.
func (s Service) registered(ctx context.Context) (peers []health.Peer, answered bool) {
	if s.Access.Cluster.Client == nil {
		return nil, false
	}
	peers, err := s.Access.Cluster.Registered(ctx)
	return peers, err == nil
}

func memberOf(members []*member, p health.Peer) *member {
	if i := slices.IndexFunc(members, func(m *member) bool { return p.IsMachine(m.identity()) }); i >= 0 {
		return members[i]
	}
	return nil
}

// checkQuorum refuses a rollback of a set that has lost too many control planes, since etcd goes back to a time
// when they were members.
func checkQuorum(ctx context.Context, members []*member) error {
	then := members[0].snapshotMark.ControlPlanes
	lost := slices.DeleteFunc(slices.Clone(then), func(id int) bool { return slices.Contains(idsOf(members), id) })
	switch {
	case len(lost) == 0 || len(lost) == len(then):
	case 2*len(lost) >= len(then):
		return problem.At("rollback_count", "A rollback would leave etcd without a quorum",
			"The snapshot was taken with the control planes %s, and no longer has %s. Set rollback_count back, and restore a snapshot of etcd instead.", joinIDs(then), joinIDs(lost))
	default:
		problem.Warn(ctx, problem.At("rollback_count", "etcd will list members that are gone",
			"The snapshot no longer has the control planes %s. After the rollback, remove their members with `etcdctl member remove`.", joinIDs(lost)))
	}
	return nil
}
