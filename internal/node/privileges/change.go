package privileges

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/preflight"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/vm"
)

// ToChange returns what an update needs, which is nothing if it leaves the VM alone.
func ToChange(ctx context.Context, inv *inventory.Inventory, before state.Node, desired spec.Node, unknown spec.Unknown, change state.Change, access members.Access) []permission.Need {
	was, now := before.Spec.Settings, desired.Settings.KeepingSizesOf(before.Spec.Settings)
	firewall := !unknown["firewall"] && before.FirewallChanges(desired)
	n := needsOn(inv, was.Pool, before.ID)
	n.onVMIf(change.GuestEditsLeft, permission.EditGuest)
	if unchanged := reflect.DeepEqual(was, now) && !firewall; unchanged && !change.Roll && len(change.GuestEdits) == 0 && !before.Record.Imported && !before.MidRoll() {
		return n.list
	}
	n.onVM(permission.MarkVM)
	upgrades := change.Upgrade || change.Roll && !change.Rebuild && before.Record.Roll == mark.Upgrade
	restarts := change.Roll && (!upgrades || change.Restart)
	n.onVMIf(upgrades, permission.RunCommands)
	n.onVMIf(was.Started != now.Started || restarts, permission.PowerVM)
	if before.Record.Imported {
		was.CPUType = now.CPUType // An import has not read it, and is taken to name what the VM has.
	}
	n.onVM(now.Privileges(was.Attributes, unknown)...)
	if was.CPUType != now.CPUType {
		n.onCPUModel(ctx, "", now.CPUType)
	}
	agentIsHealthCheck := change.Roll && access.Cluster.Client == nil && access.KubernetesErr == nil
	n.onVMIf(asksAgent(desired) && (restarts || !was.Started) || agentIsHealthCheck, permission.AskAgent)
	if was.DiskMiB != now.DiskMiB {
		n.onVM(permission.SetDisks)
		n.on(permission.AllocateDisks, "/storage/", was.Storage)
	}
	n.onVMIf(!unknown["data_disks"] && !maps.Equal(was.DataDisks, now.DataDisks), permission.SetDisks)
	for _, name := range slices.Sorted(maps.Keys(now.DataDisks)) {
		if disk := now.DataDisks[name]; disk != was.DataDisks[name] && !unknown["data_disks"] {
			n.on(permission.AllocateDisks, "/storage/", cmp.Or(disk.Storage, was.Storage))
		}
	}
	if !unknown.HidesDevices() && now.ChangesDevices(was.Attributes) {
		n.onDevices(slices.Concat(was.Devices(), now.Devices()))
	}
	if desired.Resizes(was.Attributes) {
		n.resizeNeeds(ctx, before, desired)
	}
	// Only drift is ever written to a running node's NICs.
	if was.Networks != nil && now.Networks != nil && !unknown["networks"] && !preflight.SameAttachments(was.Networks, now.Networks) {
		n.onVM(permission.SetNICs)
		n.onBridges(slices.Concat(was.Networks, now.Networks)...)
	}
	if firewall {
		n.firewallNeeds(ctx, before, desired)
	}
	if was.Pool != now.Pool && !unknown["pool"] && !inv.InPool(ctx, before.ID, now.Pool) {
		n.on(permission.MoveVM, "/pool/", was.Pool, now.Pool)
		n.onVM(permission.ReassignVM)
	}
	if change.Rebuild && !unknown["template"] {
		n.rebuildNeeds(ctx, before, desired, unknown)
	}
	return n.list
}

// firewallNeeds includes the bridges of the NICs that get the firewall flag, as any edit of a NIC does.
func (n *needs) firewallNeeds(ctx context.Context, before state.Node, desired spec.Node) {
	n.onVM(permission.SetFirewall)
	if desired.Firewall == nil {
		return
	}
	if m, err := vm.Find(ctx, n.inventory, before.Identity); err == nil { // The apply reports a failure.
		n.onKeys(m.Config.Next, spec.UnfilteredNICs(m.Config.Next))
	}
}

func (n *needs) rebuildNeeds(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) {
	n.onVM(permission.SetDisks)
	n.onVMIf(reportsFirstBoot(desired), permission.WatchBoot)
	n.on(permission.AllocateDisks, "/storage/", before.Spec.Storage)
	// The plan's own check reports what cannot be found.
	m, findErr := vm.Find(ctx, n.inventory, before.Identity)
	listing, listErr := n.inventory.Listing(ctx)
	copies, err := n.templateNeeds(ctx, desired, unknown)
	if cmp.Or(findErr, listErr, err) != nil || len(copies) == 0 {
		return
	}
	have, host := m.Config.Next, m.At.Host
	t := copies[max(slices.IndexFunc(copies, func(t inventory.Template) bool { return t.Host == host }), 0)]
	n.onTemplate(t)
	n.refitNeeds(have, spec.FitToDisk(have, m.At.ID, t.Settings, t.ID))
	var known bool
	if desired.CloudInit, known = desired.CloudInit.AssumingUnknownData(unknown); known {
		n.onSeedStorage(listing, host, desired.CloudInit)
		want := desired.RebuildSettings(have, t.Settings, m.At.ID)
		maps.Copy(want, desired.ProxmoxCloudInit(have))
		n.onKeys(have, want)
		n.onVMIf(want["smbios1"] != have["smbios1"], permission.SetDevices)
		n.onVMIf(slices.ContainsFunc(have.Drives(), proxmox.Drive.IsCloudInit) == (desired.CloudInit.DeliveredBy() == spec.ByDisk), permission.SwapSeedDrive)
	}
	if t.Host != host {
		n.onCPUModel(ctx, t.Settings.CPUType(), "")
		n.onCloned(t.Settings)
		donor := needsOn(n.inventory, desired.Pool, 0)
		donor.onVM(permission.CopyDonor)
		if t.LinksOn(listing, host) {
			n.on(permission.AllocateDisks, "/storage/", t.BootDisk().Storage())
		} else {
			donor.onVM(permission.MigrateVM)
			donor.onKeys(t.Settings, spec.BeforeMove(t.Settings, spec.DonorResult(t.Settings)))
			donor.onVMIf(len(t.Settings.Devices()) > 0, permission.SetDevices)
		}
		n.list = append(n.list, donor.list...)
		n.onBridges(lists.Map(t.Settings.NICs(), spec.FoundNetwork)...)
	}
}

func ToDestroy(n state.Node) []permission.Need {
	all := needsOn(nil, n.Spec.Pool, n.ID)
	all.onVM(permission.DestroyVM)
	all.onVMIf(n.Spec.Started, permission.PowerVM)
	return all.list
}

// ToTearDown returns what writing the teardown note into the marks needs. It goes by the VMs' names, to cost only
// one request.
func ToTearDown(ctx context.Context, inv *inventory.Inventory, names []string) ([]permission.Need, error) {
	listing, err := inv.Listing(ctx)
	if err != nil {
		return nil, err
	}
	var list []permission.Need
	for _, guest := range listing.GuestsByID() {
		if slices.Contains(names, guest.Name) {
			list = append(list, permission.MarkVM.On(permission.VMPaths(guest.Pool, guest.ID)...))
		}
	}
	return list, nil
}
