package node

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

// ChangeNeeds returns what an update takes, which is nothing if it leaves the VM alone.
func (s *Service) ChangeNeeds(ctx context.Context, before Node, spec Spec, unknown Unknown, change Change, reach Reach) []permission.Need {
	was, now := before.Spec.Settings, spec.Settings.keepingSizesOf(before.Spec.Settings)
	firewall := !unknown["firewall"] && before.firewallChanges(spec)
	if reflect.DeepEqual(was, now) && !firewall && !change.Roll && !before.Record.Imported && !before.midRoll() {
		return nil
	}
	n := needsOn(was.Pool, before.ID)
	n.onVM(true, permission.MarkVM)
	n.onVM(was.Started != now.Started || change.Roll, permission.PowerVM)
	n.onVM(was.Cores != now.Cores || now.CPUType != "" && was.CPUType != now.CPUType && !before.Record.Imported, permission.SetCPU)
	if was.CPUType != now.CPUType && !before.Record.Imported {
		s.onCPUModel(ctx, n, "", now.CPUType)
	}
	n.onVM(was.MemoryMiB != now.MemoryMiB, permission.SetMemory)
	n.onVM(spec.asksAgent() && (change.Roll || !was.Started) || change.Roll && reach.Cluster.Client == nil && reach.KubernetesErr == nil, permission.AskAgent)
	if was.DiskMiB != now.DiskMiB {
		n.onVM(true, permission.SetDisks)
		n.on(permission.AllocateDisks, "/storage/", was.Storage)
	}
	n.onVM(!unknown["data_disks"] && !maps.Equal(was.DataDisks, now.DataDisks), permission.SetDisks)
	for _, name := range slices.Sorted(maps.Keys(now.DataDisks)) {
		if disk := now.DataDisks[name]; disk != was.DataDisks[name] && !unknown["data_disks"] {
			n.on(permission.AllocateDisks, "/storage/", cmp.Or(disk.Storage, was.Storage))
		}
	}
	if !unknown["pci_mappings"] && !slices.Equal(was.PCIMappings, now.PCIMappings) {
		n.onVM(true, permission.SetDevices)
		n.on(permission.UseMapping, "/mapping/pci/", slices.Concat(was.PCIMappings, now.PCIMappings)...)
	}
	// Only drift is ever written to a running node's NICs.
	if was.Networks != nil && now.Networks != nil && !unknown["networks"] && !sameAttachments(was.Networks, now.Networks) {
		n.onVM(true, permission.SetNICs)
		n.onBridges(slices.Concat(was.Networks, now.Networks)...)
	}
	if firewall {
		s.firewallNeeds(ctx, n, before, spec)
	}
	if was.Pool != now.Pool && !unknown["pool"] && !s.inPool(ctx, before.ID, now.Pool) {
		n.on(permission.MoveVM, "/pool/", was.Pool, now.Pool)
		n.onVM(true, permission.ReassignVM)
	}
	if change.Rebuild && !unknown["template"] {
		s.rebuildNeeds(ctx, n, before, spec, unknown)
	}
	return n.list
}

// firewallNeeds includes the bridges of the NICs that get the firewall flag, as any edit of a NIC does.
func (s *Service) firewallNeeds(ctx context.Context, n *needs, before Node, spec Spec) {
	n.onVM(true, permission.SetFirewall)
	if spec.Firewall == nil {
		return
	}
	if m, err := s.find(ctx, before.Identity); err == nil { // The apply reports a failure.
		n.onKeys(m.config.Next, unfilteredNICs(m.config.Next))
	}
}

func (s *Service) inPool(ctx context.Context, id int, pool string) bool {
	listing, err := s.listing(ctx)
	return err == nil && pool != "" && listing.Guests[id].Pool == pool
}

func (s *Service) rebuildNeeds(ctx context.Context, n *needs, before Node, spec Spec, unknown Unknown) {
	n.onVM(true, permission.SetDisks)
	n.onVM(spec.reportsFirstBoot(), permission.WatchBoot)
	n.on(permission.AllocateDisks, "/storage/", before.Spec.Storage)
	// The plan's own check reports what cannot be found.
	m, findErr := s.find(ctx, before.Identity)
	listing, listErr := s.listing(ctx)
	copies, err := s.templateNeeds(ctx, n, spec, unknown)
	if cmp.Or(findErr, listErr, err) != nil || len(copies) == 0 {
		return
	}
	have, host := m.config.Next, m.at.Host
	t := copies[max(slices.IndexFunc(copies, func(t template) bool { return t.Host == host }), 0)]
	n.onTemplate(t)
	var foreseen bool
	if spec.CloudInit, foreseen = spec.CloudInit.foreseen(unknown); foreseen {
		n.onMedia(listing, host, spec.CloudInit)
		want := spec.firstBootAgain(have, t.settings, m.at.ID)
		maps.Copy(want, spec.proxmoxCloudInit(have))
		n.onKeys(have, want)
		n.onVM(want["smbios1"] != have["smbios1"], permission.SetDevices)
		n.onVM(slices.ContainsFunc(have.Drives(), proxmox.Drive.IsCloudInit) == (spec.CloudInit.delivery() == ByDisk), permission.SwapSeedDrive)
	}
	if t.Host != host {
		s.onCPUModel(ctx, n, t.settings.CPUType(), "")
		donor := needsOn(spec.Pool, 0)
		donor.onVM(true, permission.CopyDonor)
		if disk, _ := bootDisk(t.settings, t.ID); t.linksOn(listing, host) {
			n.on(permission.AllocateDisks, "/storage/", disk.Storage())
		} else {
			donor.onVM(true, permission.MigrateVM)
		}
		n.list = append(n.list, donor.list...)
		for _, nic := range t.settings.NICs() {
			n.onBridges(foundNetwork(nic))
		}
	}
}

// DestroyNeeds returns what destroying a node takes.
func (n *Node) DestroyNeeds() []permission.Need {
	all := needsOn(n.Spec.Pool, n.ID)
	all.onVM(true, permission.DestroyVM)
	all.onVM(n.Spec.Started, permission.PowerVM)
	return all.list
}

// TeardownNeeds returns what noting a teardown takes. To cost one request it goes by the VMs' names.
func (s *Service) TeardownNeeds(ctx context.Context, names []string) ([]permission.Need, error) {
	listing, err := s.listing(ctx)
	if err != nil {
		return nil, err
	}
	var list []permission.Need
	for _, guest := range listing.GuestsByID() {
		if slices.Contains(names, guest.Name) {
			list = append(list, permission.MarkVM.On(needsOn(guest.Pool, guest.ID).vm...))
		}
	}
	return list, nil
}
