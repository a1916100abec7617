package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// rebuildSurvey checks that a node can get a new boot disk and first boot where it is.
func (s *Service) rebuildSurvey(ctx context.Context, spec Spec, m *Machine, unknown Unknown) (*survey, error) {
	disk, _ := bootDisk(m.config.Next, m.at.ID)
	spec.Hosts, spec.Storage, spec.LinkedClone, spec.PCIMappings, spec.Pool = []string{m.at.Host}, disk.Storage(), false, nil, ""
	skipped := Unknown{"networks": true, "data_disks": true}
	maps.Copy(skipped, unknown)
	v, err := s.survey(ctx, spec, skipped)
	if err != nil {
		return nil, err
	}
	if len(v.open()) == 0 {
		return nil, m.hostDown()
	}
	t := v.sites[0].template
	if firmware := func(s proxmox.Settings) bool { return s["bios"] == "ovmf" }; t.settings != nil && firmware(t.settings) != firmware(m.config.Next) {
		return nil, problem.At("template", spec.Name+" could not boot a disk of template "+spec.Template,
			"One has UEFI and the other a BIOS, and a rebuild changes only the disk. Turn rollout.rebuild off and replace the nodes one by one with -replace.")
	}
	return v, nil
}

// rebuild swaps the boot disk under the same VM, which so keeps its id, UUID, MACs, pool, HA entry
// and data disks. All that can fail without harm comes before the node goes down.
func (r rolling) rebuild(ctx context.Context) error {
	m, n := r.machine, r.node
	wasDown := m.roll().Down
	b := &build{service: r.service, spec: n.Spec, machine: m}
	source, err := r.prepareRebuild(ctx, b)
	if err != nil {
		return r.unlessDown(ctx, wasDown, err)
	}
	down, err := r.departKeepingVolumes(ctx)
	if err != nil {
		return r.unlessDown(ctx, wasDown, err)
	}
	settings, media, err := r.stage(ctx, b, down)
	if err == nil {
		err = r.turn.LeaveEtcd(ctx)
	}
	if err != nil {
		m.eraseUploads(ctx)
		return r.unlessDown(ctx, wasDown, err)
	}

	tflog.Info(ctx, "Powering the VM off for its new disk")
	if err = m.PowerOff(ctx); err == nil {
		err = r.turn.DeleteNode(ctx)
	}
	if err == nil {
		err = b.checkUnmoved("shut down")
	}
	before := *m
	before.config.Next = maps.Clone(m.config.Next)
	if err == nil {
		err = m.swap(ctx, b.site.storage, source, settings, media)
	}
	if err != nil {
		m.eraseUploads(ctx)
		return err
	}
	if n.Record.Snippets != nil && b.snippetPlaces() == nil {
		r.service.removeSnippets(ctx, &before, b.spec)
		n.Record.Snippets = nil
	}
	n.Record.changeDisk(m.roll().Target)
	n.Record.GrownIn = nil
	n.Record.rebase(n.Spec, b.site.template.fingerprint())
	return nil
}

// prepareRebuild returns the volume to copy the new boot disk from.
func (r rolling) prepareRebuild(ctx context.Context, b *build) (source string, err error) {
	s, m := r.service, r.machine
	if m.config.Next.Protected() {
		return "", problem.At("protection", b.spec.Name+" is protected", "Its boot disk cannot be replaced. Run on %s: qm set %d --protection 0", m.at.Host, m.at.ID)
	}
	wanted := b.spec
	wanted.DiskMiB = r.node.Record.Applied.DiskMiB
	if b.survey, err = s.rebuildSurvey(ctx, wanted, m, nil); err != nil {
		return "", err
	}
	b.site = &b.survey.sites[0]
	if err := s.checkSnippetAccess(ctx, b.spec, b.site); err != nil {
		return "", err
	}
	if t := b.site.template; t.Host == m.at.Host {
		disk, _ := bootDisk(t.settings, t.ID)
		return disk.Volume(), nil
	}
	// Proxmox imports a disk only on the host of the VM that owns it, even from shared storage.
	tflog.Info(ctx, "Bringing the template's disk to the node's host")
	if err := m.remark(ctx, func(mk *mark) { mk.Roll.Kind, mk.Roll.Donor = rebuild, true }); err != nil {
		return "", err
	}
	return s.makeDonor(ctx, b.spec, b.survey.listing, b.site)
}

// checkUnmoved is needed until the VM is off. HA moves no stopped VM while its host lives.
func (b *build) checkUnmoved(during string) error {
	if host := b.site.host.Name; b.machine.at.Host != host {
		return problem.New(b.spec.Name+" moved while it was "+during, "Its new disk was readied on %s. Apply again.", host)
	}
	return nil
}

// stage delivers the new cloud-init data and marks the node as going down.
func (r rolling) stage(ctx context.Context, b *build, down rollMark) (proxmox.Settings, *media, error) {
	m, n := r.machine, r.node
	if err := b.checkUnmoved("drained"); err != nil {
		return nil, nil, err
	}
	settings := r.service.withVNetMTU(ctx, b.spec, m.at.Host, m.config.Next).firstBootAgain(m.config.Next, b.site.template.settings, m.at.ID)
	shaped := maps.Clone(m.config.Next)
	maps.Copy(shaped, settings)
	delivered, err := b.deliver(ctx, shaped)
	if snippets := b.snippetPlaces(); snippets != nil {
		n.Record.Snippets = snippets
	}
	if err != nil {
		return nil, nil, err
	}
	// A swap that failed halfway has left volumes that are pending or unused.
	old := append(m.roll().old(), delivered.stale...)
	for _, view := range []proxmox.Settings{m.config.Current, m.config.Next} {
		boot, _ := bootDisk(view, m.at.ID)
		seed, _ := diskBySerial(view, SeedSerial)
		old = append(old, boot.Volume(), seed.Volume())
	}
	down.Old = strings.Join(slices.Compact(slices.Sorted(slices.Values(nonEmpty(old...)))), ",")
	down.Target, down.DiskMiB = n.Record.target(n.Spec), n.Spec.DiskMiB
	down.Version = n.Spec.Bootstrap.Version
	return settings, delivered, m.remark(ctx, func(mk *mark) { mk.Built, mk.Roll = m.built(), down })
}

// firstBootAgain is what a VM needs for a new first boot. Its login starts over from the template's.
func (s Spec) firstBootAgain(have, template proxmox.Settings, id int) proxmox.Settings {
	want := s.nicSettings(have, true)
	if s.Networks == nil {
		want = proxmox.Settings{} // Its addresses are its own by now, whoever set them.
	}
	for key, value := range want {
		if value == "" && strings.HasPrefix(key, "net") {
			delete(want, key) // A card that someone added is theirs.
			delete(want, "ipconfig"+strings.TrimPrefix(key, "net"))
		}
	}
	want["cicustom"] = template["cicustom"]
	for _, key := range []string{"ciuser", "sshkeys"} {
		if template[key] != "" || hasOurSerial(have) {
			want[key] = template[key]
		}
	}
	shaped := maps.Clone(have)
	maps.Copy(shaped, want)
	want["smbios1"] = withSerial(have, s.serial(shaped, id))
	return want
}

// swap replaces the boot disk and the seed of a stopped VM in one task, which ends even if we do not.
func (m *Machine) swap(ctx context.Context, storage proxmox.Storage, source string, settings proxmox.Settings, delivered *media) error {
	tflog.Info(ctx, "Replacing the boot disk")
	queue, err := m.service.queueForStorage(ctx, storage, m.at.Host)
	if err != nil {
		return err
	}
	defer queue.leave()
	if err := m.reload(ctx); err != nil {
		return err
	}
	err = m.edit(ctx, func() (proxmox.Settings, error) {
		if m.swapped() {
			return nil, nil
		}
		want := maps.Clone(settings)
		maps.Copy(want, delivered.settings(m))
		disk, _ := bootDisk(m.config.Next, m.at.ID)
		fresh := disk.Properties.WithMain("file", storage.Name+":0").With("size", "").With("format", m.importFormat(storage)).With("import-from", source)
		want[disk.Slot] = fresh.String()
		return want, nil
	})
	if err != nil {
		return fmt.Errorf("replacing the boot disk of VM %d: %w", m.at.ID, err)
	}
	return m.reload(ctx)
}
