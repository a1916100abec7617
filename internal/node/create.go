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
func (s *Service) Create(ctx context.Context, desired spec.Node, access members.Access) (_ *state.Node, err error) {
	defer s.Joins.TrackCall(desired, desired.MayInitialise())()
	if err := cmp.Or(s.Joins.EarlierFailure(desired), s.Skew.AwaitVersionFit(ctx, desired, access)); err != nil {
		return nil, err
	}
	if err := s.Joins.CheckNewCluster(ctx, desired, access); err != nil {
		return nil, err
	}
	done := access.Cluster.NoteStarting(ctx, desired.KubernetesName())
	defer func() { done(err) }()
	c := &creation{cloning: cloning{service: s, spec: desired, claim: mark.NewClaim()}, bootstrapRole: desired.FirstBootstrapRole()}
	err = c.findOrClone(ctx)
	if c.machine == nil {
		defer s.Inventory.Reserved.Release(c.reservation)
		return c.unconfirmedClone(ctx, err), err
	}
	n := &state.Node{Spec: desired, Record: state.NewRecord()}
	n.Record.Applied = desired.Layout
	n.Record.SetBuiltFrom(desired, c.target.Template.Fingerprint())
	n.Record.LabelsOnce = true
	if err == nil {
		err = c.complete(ctx, n, access)
	}
	if err != nil {
		c.markFailed(ctx)
	}
	// Nothing is pending on a VM that was configured before it started.
	c.machine.Config.Current = c.machine.Config.Next
	if err == nil {
		_ = state.TrackMTUsNow(ctx, s.Inventory, n, c.machine) // If this fails, the next refresh tries again.
	}
	if n.Observe(c.machine); err == nil && desired.Started {
		s.completeMetadata(ctx, n, access)
	}
	return n, err
}

// creation is one create in flight.
type creation struct {
	cloning
	machine *vm.Machine
	// booted tells that a resumed VM had got as far as running.
	booted        bool
	failed        bool
	bootstrapRole mark.BootstrapRole
}

// findOrClone reserves a host, and then clones a VM or resumes an unfinished one.
func (c *creation) findOrClone(ctx context.Context) (err error) {
	s := c.service
	if _, err = s.connections.Region(ctx); err != nil { // Fail before there is a VM.
		return err
	}
	if err := s.Inventory.Templates.AwaitEarlierClones(ctx, c.spec.Template); err != nil {
		return err
	}
	if c.candidates, err = schedule.Filter(ctx, s.Inventory, c.spec, nil); err != nil {
		return err
	}
	guests, err := s.Inventory.Guests(ctx, c.candidates.Listing)
	if err != nil {
		return err
	}
	leftover, err := c.findLeftover(ctx, guests)
	if err != nil {
		return err
	}
	if c.spec.Role == mark.ControlPlane {
		s.Members.NoteControlPlaneBack(ctx, c.spec.ClusterRef(), guests)
	}
	// A leftover of this node must not count against its own place on a host.
	guests = slices.DeleteFunc(guests, func(guest inventory.Guest) bool { return guest.IsMarkedAs(c.spec.Cluster, c.spec.Name) })
	if c.reservation, c.target, err = c.candidates.Reserve(ctx, guests, c.spec); err != nil {
		return err
	}
	if err := cmp.Or(c.checkAddressConflicts(ctx), s.seeds.CheckSnippetAccess(ctx, c.spec, c.target)); err != nil {
		return err
	}
	if leftover != nil {
		return c.resume(ctx, leftover)
	}
	tflog.Info(ctx, "Cloning", map[string]any{"node": c.spec.Name, "host": c.target.Host.Name})
	first := c.newMark(0)
	first.Uploads = seed.PlannedUploads(c.spec, c.target) // Listing it now saves a write of the mark before the upload.
	if c.machine, err = c.clone(ctx, first); c.machine != nil {
		c.machine.Uploads.Unsent(first.Uploads)
	}
	return err
}

// complete takes the VM from a bare clone to a running node. Each step is safe to repeat.
func (c *creation) complete(ctx context.Context, n *state.Node, access members.Access) error {
	m := c.machine
	n.Record.Snippets = seed.SnippetsOn(c.spec, c.target)
	if cloned := c.service.connections.Cloned; cloned != nil {
		cloned(ctx, c.spec)
	}
	if err := c.setFirewall(ctx); err != nil {
		return err
	}
	if c.spec.StartsInOrder() {
		return c.completeInOrder(ctx, n, access)
	}
	if err := c.beforeBoot(ctx, c.machine.Unprotect, c.move, c.configure, c.growBootDisk); err != nil {
		return err
	}
	if c.spec.Started {
		if err := m.StartNew(ctx); err != nil {
			return fmt.Errorf("starting VM %d: %w", m.At.ID, err)
		}
		if err := c.service.awaitBoot(ctx, m, n, access); err != nil {
			return err
		}
	}
	return c.finish(ctx)
}

// beforeBoot runs steps that come before the first boot, unless a resumed VM has booted already.
func (c *creation) beforeBoot(ctx context.Context, steps ...func(context.Context) error) error {
	if c.booted {
		return nil
	}
	return inOrder(ctx, steps...)
}

// newMark returns the mark of the VM while it is unfinished.
func (c *creation) newMark(id int) mark.Node {
	var uploads seedupload.List
	if c.machine != nil {
		uploads = c.machine.UploadsLeft()
	}
	return c.spec.UpdateMark(mark.Node{
		ID: id, Claim: c.claim, Unfinished: true, Template: c.target.Template.ID, Uploads: uploads,
		Distribution: c.spec.Bootstrap.Distribution, Version: c.spec.Bootstrap.Version, BootstrapRole: c.bootstrapRole,
	})
}

func (c *creation) move(ctx context.Context) error { return c.moveToHost(ctx, c.machine) }

// configure writes the hardware and the cloud-init data in one request.
func (c *creation) configure(ctx context.Context) error {
	m := c.machine
	desired := schedule.WithNewMACs(ctx, c.service.Inventory, c.spec, m.Config.Next)
	hardware := schedule.WithVNetMTU(ctx, c.service.Inventory, desired, m.At.Host, m.Config.Next).FirstHardware(c.candidates.Listing, m.Config.Next, m.At.ID)
	nextConfig := maps.Clone(m.Config.Next)
	maps.Copy(nextConfig, hardware)
	if c.spec.Firewall != nil {
		maps.Copy(hardware, spec.UnfilteredNICs(nextConfig))
	}
	delivered, err := c.service.seeds.Deliver(ctx, m, c.spec, c.target, nextConfig, c.bootstrapRole == mark.Initialises)
	defer m.EraseUploads(ctx)
	if err != nil {
		return err
	}
	copiedTPM, replaced := m.Config.Next.Drive("tpmstate0"), delivered.Replaced
	// The TPM of a template that we built has never been started.
	renewsTPM := copiedTPM.Volume() != "" && !c.target.Template.IsBuilt()
	if renewsTPM {
		replaced = append(replaced, copiedTPM.Volume())
		// A clone has no unused disk, so any is what an interrupted create replaced.
		for _, slot := range m.Config.Next.Numbered("unused") {
			replaced = append(replaced, m.Config.Next.Drive(slot).Volume())
		}
	}
	err = m.Edit(ctx, func() (proxmox.Settings, error) {
		settings, err := dataDiskSettings(m, c.candidates.Listing, nil, c.spec.DataDisks)
		maps.Copy(settings, hardware)
		maps.Copy(settings, delivered.Settings(m))
		if renewsTPM && m.Config.Next.Drive("tpmstate0").Volume() == copiedTPM.Volume() {
			storage, _ := c.candidates.Listing.Storage(copiedTPM.Storage(), "")
			settings["tpmstate0"] = spec.NewTPM(copiedTPM, storage)
		}
		if c.bootstrapRole != mark.Settled { // In the same request as the seed, so that the mark never names another role than the guest reads.
			settings["description"] = c.newMark(m.At.ID).Description("")
		}
		return settings, err
	})
	if err != nil {
		return fmt.Errorf("configuring VM %d: %w", m.At.ID, err)
	}
	return m.FreeUnused(ctx, replaced)
}

func (c *creation) growBootDisk(ctx context.Context) error {
	return c.machine.SizeBootDisk(ctx, c.spec.DiskMiB)
}

// finish marks the VM as finished. Protection is set only now, so that a failed create can be destroyed.
func (c *creation) finish(ctx context.Context) error {
	done := c.newMark(c.machine.At.ID)
	done.Unfinished, done.Failed = false, c.failed
	settings := proxmox.Settings{"description": done.Description(ptr.Deref(c.spec.Description, ""))}
	if ptr.Deref(c.spec.Protection, false) {
		settings["protection"] = "1"
	}
	return c.machine.Set(ctx, settings)
}

// markFailed marks a failed VM as finished too: it goes into the state as tainted, so no later create should
// resume it. If this write fails and a create does resume it, the new claim keeps the old state from deleting it.
func (c *creation) markFailed(ctx context.Context) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	c.spec.Protection, c.failed = nil, true
	if err := c.machine.Reload(ctx); err == nil {
		_ = c.machine.Unprotect(ctx) // If this fails, the destroy's error says how to lift the protection.
		err = c.finish(ctx)
		tflog.Debug(ctx, "Marked the VM as failed", map[string]any{"vm_id": c.machine.At.ID, "marked": err == nil})
	}
}

// unconfirmedClone returns the node of a create that does not know how its clone ended, as after Ctrl-C. It has an
// id and a claim but no UUID, which is enough for a destroy to find the VM if the clone succeeds.
func (c *creation) unconfirmedClone(ctx context.Context, err error) *state.Node {
	if c.reservation == nil || c.reservation.ID == 0 || ctx.Err() == nil && !proxmox.IsOutcomeUnknown(err) {
		return nil
	}
	n := &state.Node{Spec: c.spec, Record: state.NewRecord(), Identity: vm.Identity{ID: c.reservation.ID, Claim: c.claim}}
	n.Spec.ID = n.ID
	return n
}

// inOrder runs steps until one fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// cleanupContext gives tidying up half a minute of its own, and a few seconds after Ctrl-C or a timeout.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return wait.ForCleanup(ctx, 30*time.Second)
}
