package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// Update brings a node's VM in line with a spec, writing only the keys that differ, and then rolls
// it as far as the spec's rollout allows. If only the roll fails, it returns the node too.
func (s *Service) Update(ctx context.Context, before state.Node, desired spec.Node, access members.Access) (*state.Node, error) {
	defer s.Joins.TrackCall(desired, false)()
	n, err := s.ReviseState(ctx, before, desired, nil, access)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(state.NoteMTUs(ctx, s.Inventory, n), s.editGuest(ctx, n)); err != nil {
		return nil, err
	}
	installs := n.NeededRoll() == mark.Rebuild || n.NeededRoll() == mark.Upgrade
	if err := s.Skew.CheckUpgrade(ctx, before, n, installs, access); err != nil {
		return nil, err
	}
	if installs {
		if err := s.Skew.AwaitVersionFit(ctx, desired, access); err != nil {
			return nil, err
		}
	}
	appliedNICs := n.Record.Applied.Networks
	n.Record.Applied, n.Record.Imported = desired.Layout, false
	hostsChanged := n.Record.Snippets != nil && !slices.Equal(desired.Hosts, before.Spec.Hosts)
	firewallChanges := before.FirewallChanges(desired)
	unchanged := reflect.DeepEqual(n.Spec.Settings, before.Spec.Settings) && !firewallChanges && !before.Record.Imported
	workLeft := n.Record.HasSecretSnippets() || n.NeededRoll() != "" || n.MidRoll() || before.WasUntainted() || len(n.Record.NewMounts(n.Spec)) > 0
	u := update{service: s, before: before.Spec, appliedNICs: appliedNICs, node: n, access: access, firewallChanges: firewallChanges, untainted: before.WasUntainted(), cordonLeft: before.HasCordonLeft()}
	if unchanged && !hostsChanged && !workLeft {
		if err := inOrder(ctx, u.setMetadata, u.liftCordon); err != nil {
			return nil, err
		}
		return n, s.clearUploads(ctx, n)
	}
	m, err := vm.Find(ctx, s.Inventory, before.Identity)
	if errors.Is(err, vm.ErrGone) {
		return nil, problem.New("The VM of "+desired.Name+" is gone", "VM %d was deleted after the plan was made. Plan again to create it anew.", before.ID)
	} else if err != nil {
		return nil, err
	}
	u.machine = m
	if err := inOrder(ctx, u.checkAddressConflicts, m.ClearUploads, u.clearFailedMark, u.stop, u.configure, u.setFirewall, u.movePool, u.growDisks, u.moveSnippets, u.start, u.mountDisks, u.observe, u.setMetadata, u.liftCordon); err != nil {
		return nil, err
	}
	if err = u.roll(ctx); err != nil {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_ = u.observe(ctx) // If this fails, the next refresh tries again.
	}
	return n, err
}

// update is one change in flight.
type update struct {
	service *Service
	machine *vm.Machine
	before  spec.Node
	node    *state.Node
	access  members.Access
	// appliedNICs are those of the configuration last applied, which before has as they were found.
	appliedNICs []spec.Network

	firewallChanges, untainted, cordonLeft bool
}

// observe reads the VM again, into the node's state.
func (u update) observe(ctx context.Context) error {
	m, record := u.machine, &u.node.Record
	if err := m.Reload(ctx); err != nil {
		return err
	}
	if record.GrownIn != nil {
		power, err := m.Power(ctx)
		if err != nil {
			return err
		}
		record.GrownIn = record.GrownIn.StillRunning(m.At.Host, power)
	}
	if err := state.TrackMTUsNow(ctx, u.service.Inventory, u.node, m); err != nil {
		return err
	}
	u.node.Observe(m)
	return nil
}

// setMetadata comes last before the roll, from where on the state is saved and so knows which labels are ours.
func (u update) setMetadata(ctx context.Context) error {
	n, before := u.node, u.before.Metadata
	if takesOver := before.Labels == nil && before.Taints == nil; takesOver && len(n.Spec.Metadata.NewlyEvicting(before)) == 0 && before.Schedulable == nil {
		// It has no earlier ones to lose track of, and must be able to start while its cluster is down.
		u.service.completeMetadata(ctx, n, u.access)
		return nil
	}
	err := u.service.setMetadata(ctx, n, before, u.access, false)
	if errors.Is(err, kubenode.ErrUnreachable) && n.NeededRoll() == mark.Rebuild {
		return nil // Its new Node gets them.
	}
	return err
}

// liftCordon is for a drain that was killed, and that no roll takes up again.
func (u update) liftCordon(ctx context.Context) error {
	n := u.node
	n.Pending = slices.DeleteFunc(slices.Clone(n.Pending), func(name string) bool { return name == state.PendingCordon })
	if !u.cordonLeft || n.NeededRoll() != "" || u.access.Cluster.Client == nil {
		return nil
	}
	cluster, subject, err := u.service.findNode(ctx, n, u.access)
	if err != nil {
		return err
	}
	return cluster.LiftLeftCordon(ctx, subject)
}

func (u update) stop(ctx context.Context) error {
	if u.node.Spec.Started {
		return nil
	}
	u.node.Record.GrownIn = nil
	return inOrder(ctx, u.machine.CheckStoppable, u.machine.PowerOff, u.machine.Reload)
}

func (u update) configure(ctx context.Context) error {
	m, desired := u.machine, u.node.Spec
	listing, err := u.service.Inventory.Listing(ctx)
	if err != nil {
		return err
	}
	settings := desired.Settings.ResettingRemoved(u.before.Settings)
	// Proxmox detaches no disk from a protected VM, even in the request that lifts the protection.
	if settings.Protection != nil && !*settings.Protection && m.Config.Next.Protected() {
		if err := errors.Join(m.Set(ctx, proxmox.Settings{"protection": "0"}), m.Reload(ctx)); err != nil {
			return err
		}
	}
	err = m.Edit(ctx, func() (proxmox.Settings, error) {
		want, err := dataDiskSettings(m, listing, u.before.DataDisks, desired.DataDisks)
		maps.Copy(want, settings.Changes(m.Config.Next))
		if !slices.Equal(spec.FoundNetworks(m.Config.Next, desired.Networks), desired.Networks) {
			maps.Copy(want, schedule.WithVNetMTU(ctx, u.service.Inventory, desired, m.At.Host, m.Config.Next).NICSettings(m.Config.Next, false))
			if desired.Firewall != nil { // A new NIC must not bypass it.
				maps.Copy(want, spec.UnfilteredNICs(want))
			}
		}
		maps.Copy(want, u.node.Record.DropNICs(m.Config.Next, u.appliedNICs, desired.Networks))
		if ptr.Deref(settings.Protection, false) {
			want["protection"] = "1"
		}
		current := ptr.Deref(m.Mark, mark.Node{ID: m.At.ID, Claim: u.node.Claim})
		current.Unfinished, current.Failed, current.Distribution = false, false, desired.Bootstrap.Distribution
		if current.Roll.Kind == "" {
			current.Version = cmp.Or(u.node.Record.Version, current.Version)
		}
		if !strings.EqualFold(m.Config.Next["name"], desired.Name) {
			want["name"] = desired.Name
		}
		want["description"] = desired.UpdateMark(current).Description(ptr.Deref(settings.Description, m.Notes))
		return want, err
	})
	if err != nil {
		return fmt.Errorf("configuring VM %d: %w", m.At.ID, err)
	}
	return nil
}

func (u update) movePool(ctx context.Context) error {
	m, api := u.machine, u.machine.API
	switch pool := u.node.Spec.Pool; {
	case pool == u.before.Pool, pool != "" && pool == m.Listed.Pool:
		return nil
	case pool == "":
		return m.Retry(ctx, func() error { return api.LeavePool(ctx, m.At.ID, u.before.Pool) })
	default:
		return m.Retry(ctx, func() error { return api.JoinPool(ctx, m.At.ID, pool) })
	}
}

func (u update) start(ctx context.Context) (err error) {
	s, m, n := u.service, u.machine, u.node
	switch {
	case n.NeededRoll() == mark.Rebuild, n.ResumesRoll():
		// The roll starts it, with a permit and on the right disk.
	case n.Spec.Started && !u.before.Started:
		if waits, err := awaitsRollback(ctx, m); waits || err != nil {
			return err
		}
		if err := m.CheckRestartable(ctx); err != nil {
			return err
		}
		if n.Spec.StartsInOrder() && m.MarkOrZero().BootstrapRole != mark.Settled {
			return u.startControlPlane(ctx)
		}
		done := u.access.Cluster.NoteStarting(ctx, n.Spec.KubernetesName())
		defer func() { done(err) }()
		if err := m.Start(ctx); err != nil {
			return fmt.Errorf("starting VM %d: %w", m.At.ID, err)
		}
		return s.awaitBoot(ctx, m, n, u.access)
	case n.Spec.Started && n.Record.HasSecretSnippets():
		// It has been running since an earlier apply, so it has read its data.
		return s.seeds.ScrubSnippets(ctx, m, n)
	}
	return nil
}

func (u update) moveSnippets(ctx context.Context) error {
	return u.service.seeds.FollowHosts(ctx, u.machine, u.node, u.before.Hosts)
}

// awaitsRollback warns of a VM that an unfinished snapshot rollback has stopped: started now, it would meet peers
// from another point in time. An error would keep Terraform from reaching the snapshot resource, which finishes
// the rollback.
func awaitsRollback(ctx context.Context, m *vm.Machine) (bool, error) {
	if m.Config.Next["parent"] == "" {
		return false, nil
	}
	snapshots, err := m.API.Snapshots(ctx, m.At)
	for _, snapshot := range snapshots {
		if mk := mark.ReadSnapshot(snapshot.Description); mk != nil && mk.Reverting() {
			problem.Warn(ctx, problem.At("started", fmt.Sprintf("VM %d waits for the rollback to %s", m.At.ID, snapshot.Name),
				"That rollback is unfinished, and starts its VMs once all have gone back: apply the snapshot with rollback_count = %d. "+
					"To give it up, destroy the snapshot and apply again, or run on %s: qm start %d", mk.Begun, m.At.Host, m.At.ID))
			return true, nil
		}
	}
	return false, err
}

// clearUploads erases leftover seeds, for an update that changes nothing else. A host that is down only gets a
// warning, and the next plan tries again.
func (s *Service) clearUploads(ctx context.Context, n *state.Node) error {
	if !n.HasUploadLeft() {
		return nil
	}
	m, err := vm.Find(ctx, s.Inventory, n.Identity)
	if down, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, inventory.ErrUnreachable) {
		problem.Warn(ctx, problem.New(down.Summary, "The cloud-init upload of %s waits for a later apply. %s", n.Spec.Name, down.Detail))
		return nil
	}
	if err == nil {
		err = m.ClearUploads(ctx)
	}
	if err == nil {
		n.Observe(m)
	}
	return vm.IgnoreGone(err)
}

// clearFailedMark makes a node whose create failed, and that the user has untainted, count as a member of its cluster.
func (u update) clearFailedMark(ctx context.Context) error {
	if !u.untainted {
		return nil
	}
	return u.machine.EditMark(ctx, func(mk *mark.Node) { mk.BootstrapRole, mk.Failed = mark.Settled, false })
}
