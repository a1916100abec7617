package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/seed"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/seedupload"
	"terraform-provider-pve/internal/pve/vm"
)

// Create makes a node, or resumes the one that an interrupted run left. Once the VM exists it
// returns the node, whatever failed afterwards.
func (s *Service) Create(ctx context.Context, desired spec.Node, reach members.Access) (_ *state.Node, err error) {
	order := s.Joins.Order(desired.Cluster)
	defer order.TrackCall(desired, desired.MayInitialise())()
	if err := cmp.Or(order.Failure(desired), s.Skew.AwaitControlPlanes(ctx, desired, reach)); err != nil {
		return nil, err
	}
	if err := s.Joins.CheckNewCluster(ctx, desired, reach); err != nil {
		return nil, err
	}
	done := reach.Cluster.NoteStarting(ctx, desired.KubernetesName())
	defer func() { done(err) }()
	b := &creation{cloning: cloning{service: s, spec: desired, claim: mark.NewClaim()}, role: desired.FirstBootstrapRole()}
	err = b.findOrClone(ctx)
	if b.machine == nil {
		defer s.Inventory.Reserved.Release(b.reservation)
		return b.unconfirmedClone(ctx, err), err
	}
	n := &state.Node{Spec: desired, Record: state.NewRecord()}
	n.Record.Applied = desired.Layout
	n.Record.SetBuiltFrom(desired, b.target.Template.Fingerprint())
	if err == nil {
		err = b.complete(ctx, n, reach)
	}
	if err != nil {
		b.markFailed(ctx)
	}
	// Nothing is pending on a VM that was configured before it started.
	b.machine.Config.Current = b.machine.Config.Next
	if err == nil {
		_ = state.TrackMTUsNow(ctx, s.Inventory, n, b.machine) // The next refresh makes up for it.
	}
	n.Observe(b.machine)
	return n, err
}

// creation is one create in flight.
type creation struct {
	cloning
	candidates *schedule.Candidates
	machine    *vm.Machine
	// booted tells that a resumed VM had got as far as running.
	booted bool
	failed bool
	role   mark.BootstrapRole
}

// findOrClone ends with a VM of ours, new or left over, and a host booked for it.
func (b *creation) findOrClone(ctx context.Context) (err error) {
	s := b.service
	if _, err = s.connections.Region(ctx); err != nil { // Fail before there is a VM.
		return err
	}
	if err := s.Inventory.Templates.AwaitEarlierClones(ctx, b.spec.Template); err != nil {
		return err
	}
	if b.candidates, err = schedule.Filter(ctx, s.Inventory, b.spec, nil); err != nil {
		return err
	}
	guests, err := s.Inventory.Guests(ctx, b.candidates.Listing)
	if err != nil {
		return err
	}
	leftover, err := b.findLeftover(ctx, guests)
	if err != nil {
		return err
	}
	if b.spec.Role == mark.ControlPlane {
		s.Members.NoteControlPlaneBack(ctx, b.spec.ClusterRef(), guests)
	}
	own := inventory.MarkedAs(guests, b.spec.Cluster, b.spec.Name)
	guests = slices.DeleteFunc(guests, func(r inventory.Guest) bool {
		return slices.ContainsFunc(own, func(o inventory.Guest) bool { return o.ID == r.ID })
	})
	if b.reservation, b.target, err = b.candidates.Reserve(ctx, guests, b.spec); err != nil {
		return err
	}
	if err := cmp.Or(b.checkClaims(ctx), s.seeds.CheckSnippetAccess(ctx, b.spec, b.target)); err != nil {
		return err
	}
	if leftover != nil {
		return b.resume(ctx, leftover)
	}
	tflog.Info(ctx, "Cloning", map[string]any{"node": b.spec.Name, "host": b.target.Host.Name})
	first := b.newMark(0)
	first.Uploads = seed.PlannedUploads(b.spec, b.target) // That saves a write before the upload.
	if b.machine, err = b.clone(ctx, first); b.machine != nil {
		b.machine.Uploads.Unsent(first.Uploads)
	}
	return err
}

// complete takes the VM from a bare clone to a running node. Each step is safe to repeat.
func (b *creation) complete(ctx context.Context, n *state.Node, reach members.Access) error {
	m := b.machine
	n.Record.Snippets = seed.SnippetsOn(b.spec, b.target)
	if cloned := b.service.connections.Cloned; cloned != nil {
		cloned(ctx, b.spec)
	}
	if err := b.firewall(ctx); err != nil {
		return err
	}
	if b.spec.StartsInOrder() {
		return b.completeInTurn(ctx, n, reach)
	}
	if err := b.beforeBoot(ctx, b.machine.Unprotect, b.move, b.configure, b.growBootDisk); err != nil {
		return err
	}
	if b.spec.Started {
		if err := m.StartNew(ctx); err != nil {
			return fmt.Errorf("starting VM %d: %w", m.At.ID, err)
		}
		if err := b.service.awaitBoot(ctx, m, n, reach); err != nil {
			return err
		}
	}
	return b.finish(ctx)
}

// beforeBoot runs steps that a resumed VM is past if it has booted.
func (b *creation) beforeBoot(ctx context.Context, steps ...func(context.Context) error) error {
	if b.booted {
		return nil
	}
	return inOrder(ctx, steps...)
}

// inOrder stops at the first step that fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *creation) newMark(id int) mark.Node {
	var uploads seedupload.List
	if b.machine != nil {
		uploads = b.machine.UploadsLeft()
	}
	return b.spec.UpdateMark(mark.Node{
		ID: id, Claim: b.claim, Unfinished: true, Template: b.target.Template.ID, Uploads: uploads,
		Distribution: b.spec.Bootstrap.Distribution, Version: b.spec.Bootstrap.Version, BootstrapRole: b.role,
	})
}

func (b *creation) move(ctx context.Context) error { return b.moveToHost(ctx, b.machine) }

// configure writes the hardware and the cloud-init data in one request.
func (b *creation) configure(ctx context.Context) error {
	m := b.machine
	hardware := schedule.WithVNetMTU(ctx, b.service.Inventory, b.spec, m.At.Host, m.Config.Next).FirstHardware(b.candidates.Listing, m.Config.Next, m.At.ID)
	shaped := maps.Clone(m.Config.Next)
	maps.Copy(shaped, hardware)
	if b.spec.Firewall != nil {
		maps.Copy(hardware, spec.UnfilteredNICs(shaped))
	}
	media, err := b.service.seeds.Deliver(ctx, m, b.spec, b.target, shaped, b.role == mark.Initialises)
	defer m.EraseUploads(ctx)
	if err != nil {
		return err
	}
	err = m.Edit(ctx, func() (proxmox.Settings, error) {
		settings, err := dataDiskSettings(m, b.candidates.Listing, nil, b.spec.DataDisks)
		maps.Copy(settings, hardware)
		maps.Copy(settings, media.Settings(m))
		if b.role != "" { // With the seed, so that the mark tells what the guest will read.
			settings["description"] = b.newMark(m.At.ID).Description("")
		}
		return settings, err
	})
	if err != nil {
		return fmt.Errorf("configuring VM %d: %w", m.At.ID, err)
	}
	return m.FreeUnused(ctx, media.Replaced)
}

func (b *creation) growBootDisk(ctx context.Context) error {
	return b.machine.SizeBootDisk(ctx, b.spec.DiskMiB)
}

// finish marks the VM as known to a state. Protection comes last, so that a failed create can be destroyed.
func (b *creation) finish(ctx context.Context) error {
	done := b.newMark(b.machine.At.ID)
	done.Unfinished, done.Failed = false, b.failed
	settings := proxmox.Settings{"description": done.Description(ptr.Deref(b.spec.Description, ""))}
	if ptr.Deref(b.spec.Protection, false) {
		settings["protection"] = "1"
	}
	return b.machine.Set(ctx, settings)
}

// markFailed marks a failed VM as finished too: it goes into state as tainted, so no later create
// should resume it. If this fails, the claim keeps that state from deleting the resumed VM.
func (b *creation) markFailed(ctx context.Context) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	b.spec.Protection, b.failed = nil, true
	if err := b.machine.Reload(ctx); err == nil {
		_ = b.machine.Unprotect(ctx) // The destroy says how to lift it.
		err = b.finish(ctx)
		tflog.Debug(ctx, "Handed over a failed VM", map[string]any{"vm_id": b.machine.At.ID, "marked": err == nil})
	}
}

// cleanupContext gives tidying up half a minute of its own, and a few seconds after Ctrl-C or a timeout.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return wait.ForCleanup(ctx, 30*time.Second)
}

// unconfirmedClone is the node of a create that lost sight of its clone, as after Ctrl-C. It has an id and
// a claim but no UUID, which is enough for a destroy to find the VM if it comes to be.
func (b *creation) unconfirmedClone(ctx context.Context, err error) *state.Node {
	if b.reservation == nil || b.reservation.ID == 0 || ctx.Err() == nil && !proxmox.IsOutcomeUnknown(err) {
		return nil
	}
	n := &state.Node{Spec: b.spec, Record: state.NewRecord(), Identity: vm.Identity{ID: b.reservation.ID, Claim: b.claim}}
	n.Spec.ID = n.ID
	return n
}
