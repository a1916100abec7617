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
	"terraform-provider-pve/internal/cluster/quorum"
	"terraform-provider-pve/internal/cluster/version"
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
	n, err := s.ReviseState(ctx, before, desired, access)
	if err != nil {
		return nil, err
	}
	if err := state.NoteMTUs(ctx, s.Inventory, n); err != nil {
		return nil, err
	}
	rebuilds := n.NeededRoll() == mark.Rebuild
	if err := s.Skew.CheckUpgrade(ctx, before, n, rebuilds, access); err != nil {
		return nil, err
	}
	if rebuilds {
		if err := s.Skew.AwaitVersionFit(ctx, desired, access); err != nil {
			return nil, err
		}
	}
	n.Record.Applied, n.Record.Imported = desired.Layout, false
	hostsChanged := n.Record.Snippets != nil && !slices.Equal(desired.Hosts, before.Spec.Hosts)
	firewallChanges := before.FirewallChanges(desired)
	unchanged := reflect.DeepEqual(n.Spec.Settings, before.Spec.Settings) && !firewallChanges && !before.Record.Imported
	workLeft := n.Record.HasSecretSnippets() || n.NeededRoll() != "" || n.MidRoll() || before.WasUntainted()
	if unchanged && !hostsChanged && !workLeft {
		return n, s.clearUploads(ctx, n)
	}
	m, err := vm.Find(ctx, s.Inventory, before.Identity)
	if errors.Is(err, vm.ErrGone) {
		return nil, problem.New("The VM of "+desired.Name+" is gone", "VM %d was deleted after the plan was made. Plan again to create it anew.", before.ID)
	} else if err != nil {
		return nil, err
	}
	u := update{service: s, machine: m, before: before.Spec, node: n, access: access, firewallChanges: firewallChanges, untainted: before.WasUntainted()}
	if err := inOrder(ctx, u.checkAddressConflicts, m.ClearUploads, u.clearFailedMark, u.stop, u.configure, u.setFirewall, u.movePool, u.growDisks, u.moveSnippets, u.start, u.observe); err != nil {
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

	firewallChanges, untainted bool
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
		}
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
	case n.NeededRoll() == mark.Rebuild, n.MidRoll() && (n.Spec.Rollout.Reboot || n.Spec.Rollout.Rebuild):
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

// ReviseState returns the node's state under a new spec, and does nothing to its VM. It updates the record where
// the spec only names the same template or cloud-init in another way, so that the node does not become outdated.
func (s *Service) ReviseState(ctx context.Context, n state.Node, desired spec.Node, access members.Access) (*state.Node, error) {
	if n.Record.TakesAsBaseline(desired) {
		// The template may be long gone. If it is not, it may later be named in another way.
		fingerprint := ""
		if fingerprints, _ := s.Inventory.Templates.Fingerprints(ctx, desired.Template); len(fingerprints) > 0 {
			fingerprint = fingerprints[0]
		}
		n.Record.SetBuiltFrom(desired, fingerprint)
	}
	if desired.Template != n.Record.Template && desired.Template != n.Spec.Template {
		fingerprints, err := s.Inventory.Templates.Fingerprints(ctx, desired.Template)
		if err != nil {
			return nil, err
		}
		if slices.Contains(fingerprints, n.Record.TemplateID) {
			n.Record.Template = desired.Template
		}
	}
	s.noteUpgradeInPlace(ctx, &n, desired, access)
	if n.Record.SameCloudInit(desired) {
		n.Record.Revision = desired.CloudInit.Revision
		if n.Record.Recovered {
			n.Record.CloudInit, n.Record.Recovered = n.Record.Digest(desired), false
		}
		n.Record.NoteInputs(desired)
	}
	n.Spec, n.Spec.Settings = desired, desired.Settings.KeepingSizesOf(n.Spec.Settings)
	if n.Record.Version == "" && !n.Outdated() {
		n.Record.Version = desired.Bootstrap.Version
	}
	return &n, nil
}

// CheckNotOnlyMember refuses to rebuild or replace the only member of etcd, whose data would be lost.
func (s *Service) CheckNotOnlyMember(ctx context.Context, desired spec.Node, access members.Access) error {
	if desired.Role != mark.ControlPlane || access.Cluster.Etcd.External {
		return nil
	}
	count, err := s.ClusterView(desired, access).CountControlPlanes(ctx)
	if err == nil && count == 1 {
		return quorum.OnlyMember(desired.Name)
	}
	return nil // If they cannot be counted now, the apply still checks.
}

// noteUpgradeInPlace records a node that already runs the new version as built from the new spec, so that it is
// not rebuilt. A new template still outdates it, unless it is the only control plane, which cannot be rebuilt.
func (s *Service) noteUpgradeInPlace(ctx context.Context, n *state.Node, desired spec.Node, access members.Access) {
	if n.Record.SameVersion(desired) || n.MidRoll() || !version.Same(s.Skew.RunningVersion(ctx, n, access), desired.Bootstrap.Version) {
		return
	}
	problem.Warn(ctx, problem.At(spec.VersionAttribute, desired.Name+" runs Kubernetes "+desired.Bootstrap.Version+" already",
		"It is taken as upgraded in place, and is not rebuilt for it. Other changes to its cloud_init in this apply reach it only with a later rebuild."))
	if desired.Template != n.Record.Template && s.CheckNotOnlyMember(ctx, desired, access) == nil {
		desired.Template = n.Record.Template
	}
	n.Record.SetBuiltFrom(desired, n.Record.TemplateID)
}
