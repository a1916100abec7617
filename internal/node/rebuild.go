package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/seed"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// rebuild replaces the boot disk of the VM, which so keeps its id, UUID, MACs, pool, HA entry and data disks.
// Whatever can fail harmlessly comes before the node goes down. The VM is left off, for advanceRoll to start.
func (r rolling) rebuild(ctx context.Context) error {
	m, n := r.machine, r.node
	wasDrained := m.Roll().Drained
	candidate, source, err := r.prepareRebuild(ctx)
	var down mark.Roll
	if err == nil {
		down, err = r.drainKeepingVolumes(ctx)
	}
	if err != nil {
		return r.restoreUnlessDrained(ctx, wasDrained, err)
	}
	settings, delivered, err := r.deliverSeed(ctx, candidate, down)
	if err == nil {
		err = r.permit.LeaveEtcd(ctx) // For a worker too: it confirms the Lease one last time before the power-off.
	}
	if err != nil {
		m.EraseUploads(ctx)
		return r.restoreUnlessDrained(ctx, wasDrained, err)
	}

	r.step(ctx, "Powering the VM off for its new disk")
	if err = m.PowerOff(ctx); err == nil {
		err = r.permit.DeleteNode(ctx)
	}
	if err == nil {
		err = r.checkUnmoved(candidate, "shut down")
	}
	before := *m // Its config names the old snippets, which the swap may stop using.
	before.Config.Next = maps.Clone(m.Config.Next)
	if err == nil {
		err = r.swapBootDisk(ctx, candidate.Storage, source, settings, delivered)
	}
	if err != nil {
		m.EraseUploads(ctx)
		return err
	}
	if n.Record.Snippets != nil && seed.SnippetsOn(n.Spec, candidate) == nil {
		r.service.seeds.RemoveSnippets(ctx, &before, n.Spec)
		n.Record.Snippets = nil
	}
	n.Record.ChangeDisk(m.Roll().Target)
	n.Record.GrownIn = nil
	n.Record.SetBuiltFrom(n.Spec, candidate.Template.Fingerprint())
	n.Record.LabelsOnce = true
	return nil
}

// prepareRebuild checks the host, and returns the template or the donor to copy the new boot disk from.
func (r rolling) prepareRebuild(ctx context.Context) (candidate *schedule.Candidate, source inventory.Template, err error) {
	s, m, desired := r.service, r.machine, r.node.Spec
	if m.Config.Next.Protected() {
		return nil, source, problem.At("protection", desired.Name+" is protected", "Its boot disk cannot be replaced. Run on %s: qm set %d --protection 0", m.At.Host, m.At.ID)
	}
	wanted := desired
	wanted.DiskMiB = r.node.Record.Applied.DiskMiB
	if candidate, err = schedule.ForRebuild(ctx, s.Inventory, wanted, m, nil); err != nil {
		return nil, source, err
	}
	if err := s.seeds.CheckSnippetAccess(ctx, desired, candidate); err != nil {
		return nil, source, err
	}
	if t := candidate.Template; t.Host == m.At.Host {
		return candidate, t, nil
	}
	// Proxmox imports a disk only on the host of the VM that owns it, even from shared storage.
	r.step(ctx, "Bringing the template's disk to the node's host")
	if err := m.EditMark(ctx, func(mk *mark.Node) { mk.Roll.Kind, mk.Roll.Donor = mark.Rebuild, true }); err != nil {
		return nil, source, err
	}
	source, err = s.makeDonor(ctx, desired, candidate)
	return candidate, source, err
}

// drainKeepingVolumes drains the node unless a rebuild would erase a persistent volume. It checks again after the
// drain, since a PersistentVolumeClaim can bind until the node is cordoned.
func (r rolling) drainKeepingVolumes(ctx context.Context) (down mark.Roll, err error) {
	earlier := r.machine.Roll()
	erasure := drain.Erasure{
		Rebuild: true, Kept: slices.Sorted(maps.Keys(r.node.Spec.DataDisks)), Mounts: func(ctx context.Context) ([]drain.Mount, error) { return Mounts(ctx, r.machine) },
		Resumed: earlier.Kind == mark.Rebuild && earlier.Drained,
	}
	if err := r.permit.CheckVolumes(ctx, erasure); err != nil {
		return down, err
	}
	if down, err = r.drain(ctx, mark.Rebuild); err != nil {
		return down, err
	}
	return down, r.permit.CheckVolumes(ctx, erasure)
}

// deliverSeed delivers the new cloud-init data and marks the node as going down.
func (r rolling) deliverSeed(ctx context.Context, candidate *schedule.Candidate, down mark.Roll) (proxmox.Settings, *seed.Delivered, error) {
	m, n := r.machine, r.node
	if err := r.checkUnmoved(candidate, "drained"); err != nil {
		return nil, nil, err
	}
	desired := schedule.WithNewMACs(ctx, r.service.Inventory, n.Spec, m.Config.Next)
	settings := schedule.WithVNetMTU(ctx, r.service.Inventory, desired, m.At.Host, m.Config.Next).RebuildSettings(m.Config.Next, candidate.Template.Settings, m.At.ID)
	maps.Copy(settings, n.NICRemovals(m.Config.Next))
	nextConfig := maps.Clone(m.Config.Next)
	maps.Copy(nextConfig, settings)
	delivered, err := r.service.seeds.Deliver(ctx, m, n.Record.WithKeptDisks(n.Spec), candidate, nextConfig, false)
	if snippets := seed.SnippetsOn(n.Spec, candidate); snippets != nil {
		n.Record.Snippets = snippets
	}
	if err != nil {
		return nil, nil, err
	}
	// A swap that failed halfway has left volumes that are pending or unused.
	old := append(m.Roll().OldVolumes(), delivered.Replaced...)
	for _, view := range []proxmox.Settings{m.Config.Current, m.Config.Next} {
		boot, _ := proxmox.BootDisk(view, m.At.ID)
		seed, _ := proxmox.DiskBySerial(view, spec.SeedSerial)
		old = append(old, boot.Volume(), seed.Volume())
		if spec.ReplacesEFIDisk(candidate.Template.Settings) {
			old = append(old, view.Drive("efidisk0").Volume())
		}
	}
	slices.Sort(old)
	down.Old = strings.TrimPrefix(strings.Join(slices.Compact(old), ","), ",") // A VM without a seed disk adds an empty name.
	down.Target, down.DiskMiB = n.Record.RebuildID(n.Spec), n.Spec.DiskMiB
	down.Version = n.Spec.Bootstrap.Version
	return settings, delivered, m.EditMark(ctx, func(mk *mark.Node) { mk.Built, mk.Roll = m.Built(), down })
}

// checkUnmoved fails if the VM has left the host on which its new disk was prepared. That can happen until it is
// off: HA moves no stopped VM while its host is up.
func (r rolling) checkUnmoved(candidate *schedule.Candidate, during string) error {
	if host := candidate.Host.Name; r.machine.At.Host != host {
		return problem.New(r.node.Spec.Name+" moved while it was "+during, "Its new disk was prepared on %s. Apply again.", host)
	}
	return nil
}

// swapBootDisk replaces the boot disk and the seed of a stopped VM in one Proxmox task, which finishes even if the
// provider is killed.
func (r rolling) swapBootDisk(ctx context.Context, storage proxmox.Storage, source inventory.Template, settings proxmox.Settings, delivered *seed.Delivered) error {
	r.step(ctx, "Replacing the boot disk")
	m := r.machine
	queue, err := r.service.copies.Enter(ctx, storage, m.At.Host)
	if err != nil {
		return err
	}
	defer queue.Leave()
	if err := m.Reload(ctx); err != nil {
		return err
	}
	if err := r.fitToDisk(ctx, source); err != nil {
		return err
	}
	err = m.Edit(ctx, func() (proxmox.Settings, error) {
		if m.Swapped() {
			return nil, nil
		}
		want := maps.Clone(settings)
		maps.Copy(want, delivered.Settings(m))
		maps.Copy(want, spec.FirmwareDisks(m.Config.Next, source.Settings, storage, m.ImportFormat(storage)))
		disk := m.BootDisk()
		fresh := disk.Properties.WithMain("file", storage.Name+":0").With("size", "").With("format", m.ImportFormat(storage)).With("import-from", source.BootDisk().Volume())
		want[disk.Slot] = fresh.String()
		return want, nil
	})
	if err != nil {
		return fmt.Errorf("replacing the boot disk of VM %d: %w", m.At.ID, err)
	}
	return m.Reload(ctx)
}

// fitToDisk has a request of its own, which allocates nothing. In the swap's, a failed copy would leave the VM with
// its boot disk in neither slot.
func (r rolling) fitToDisk(ctx context.Context, source inventory.Template) error {
	m := r.machine
	fit := func() proxmox.Settings { return spec.FitToDisk(m.Config.Next, m.At.ID, source.Settings, source.ID) }
	if m.Swapped() || len(fit()) == 0 {
		return nil
	}
	if err := m.Edit(ctx, func() (proxmox.Settings, error) { return fit(), nil }); err != nil {
		return fmt.Errorf("giving VM %d the hardware for its new disk: %w", m.At.ID, err)
	}
	return m.Reload(ctx)
}

// Mounts asks the guest agent which disk each file system is on. Only the guest knows, since it is what mounts the
// data disks.
func Mounts(ctx context.Context, m *vm.Machine) ([]drain.Mount, error) {
	found, err := m.API.GuestFileSystems(ctx, m.At)
	if proxmox.IsForbidden(err) {
		return nil, errors.New("the credentials lack VM.GuestAgent.Audit on the VM, or VM.Monitor on Proxmox 8")
	}
	mounts := make([]drain.Mount, len(found))
	for i, fs := range found {
		mounts[i].Path = fs.Mountpoint
		for _, disk := range fs.Disks {
			mounts[i].Serials = append(mounts[i].Serials, string(disk.Serial))
		}
	}
	return mounts, err
}
