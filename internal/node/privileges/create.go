// Package privileges lists the Proxmox privileges that creating, changing or destroying a node needs, on the paths
// that the apply will really use. Package permission compares them with what the credentials have, so that a plan
// can name all that is missing. Start at ToCreate, or at ToChange in change.go.
package privileges

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/permission"
)

// needs gathers the privileges of one change.
type needs struct {
	inventory *inventory.Inventory
	list      []permission.Need
	// vm holds the paths through which the VM may be governed, and is empty while they are unknown.
	vm []string
}

func needsOn(inv *inventory.Inventory, pool string, id int) *needs {
	return &needs{inventory: inv, vm: permission.VMPaths(pool, id)}
}

func (n *needs) onVM(jobs ...permission.Job) { n.onVMIf(true, jobs...) }

func (n *needs) onVMIf(when bool, jobs ...permission.Job) {
	for _, job := range jobs {
		if when && len(n.vm) > 0 {
			n.list = append(n.list, job.On(n.vm...))
		}
	}
}

// on adds a job on parent+name, for each name that is not empty.
func (n *needs) on(job permission.Job, parent string, names ...string) {
	for _, name := range names {
		if name != "" {
			n.list = append(n.list, job.On(parent+name))
		}
	}
}

func (n *needs) onBridges(networks ...spec.Network) {
	for _, network := range networks {
		if network.Bridge != "" {
			n.list = append(n.list, permission.UseBridge.OnBridge(network.Bridge, network.VLAN))
		}
	}
}

// onTemplate adds what cloning a copy needs. For one that is yet to be built, templateNeeds has added that.
func (n *needs) onTemplate(t inventory.Template) {
	if t.ID != inventory.UnbuiltID {
		n.on(permission.CloneTemplate, "/vms/", strconv.Itoa(t.ID))
	}
}

// onKeys adds what writing settings takes, beyond what every create has.
func (n *needs) onKeys(have, want proxmox.Settings) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if have[key] == want[key] {
			continue
		}
		// Every create has the privileges for memory and devices already.
		if _, job := spec.AttributeOfKey(key); job != nil && !job.Within(permission.CreateVM) {
			n.onVM(*job)
		}
		n.onHardwareKey(have, key)
		switch strings.TrimRight(key, "0123456789") {
		case "ipconfig", "nameserver", "searchdomain", "ciuser", "cipassword", "sshkeys", "cicustom":
			n.onVM(permission.SetCloudInit)
		case "net":
			n.onVM(permission.SetNICs)
			n.onBridges(spec.FoundNetwork(proxmox.NIC{Properties: want.Properties(key)}))
		}
	}
}

func (n *needs) onSeedStorage(listing *proxmox.Listing, host string, c spec.CloudInit) {
	snippetStorage, _, _ := strings.Cut(c.UserDataVolume, ":")
	n.on(permission.FindSnippets, "/storage/", snippetStorage)
	switch c.DeliveredBy() {
	case spec.ByDisk:
		n.on(permission.UploadSeed, "/storage/", cmp.Or(schedule.SeedStorage(listing, c, host, "import"), "local"))
	case spec.BySnippet:
		n.on(permission.FindSnippets, "/storage/", cmp.Or(schedule.SeedStorage(listing, c, host, "snippets"), "local"))
		n.onVM(permission.SetCloudInit)
	case spec.ByProxmox:
	}
}

// asksAgent tells whether a start of the node would wait for the guest agent.
func asksAgent(s spec.Node) bool {
	dynamic := s.Networks == nil || slices.ContainsFunc(s.Networks[:1], func(n spec.Network) bool {
		return n.Address == addressing.DHCP || n.IPv6Address == addressing.DHCP || n.IPv6Address == addressing.Auto
	})
	return mayAskAgent(s) && (s.WaitFor == spec.WaitAgent || dynamic)
}

func mayAskAgent(s spec.Node) bool {
	return s.Started && ptr.Deref(s.Agent, true) && s.WaitFor != spec.WaitRunning
}

// reportsFirstBoot tells whether the guest agent could say why a first boot failed, for a node that needs it for nothing else.
func reportsFirstBoot(s spec.Node) bool {
	return s.Bootstrap.Distribution != "" && mayAskAgent(s) && !asksAgent(s)
}

// ToCreate returns what creating a node needs. If the template cannot be seen it also returns that error, and what
// depends on the template is missing.
func ToCreate(ctx context.Context, inv *inventory.Inventory, desired spec.Node, unknown spec.Unknown) ([]permission.Need, error) {
	listing, err := inv.Listing(ctx)
	if err != nil {
		return nil, err
	}
	n := needsOn(inv, desired.Pool, desired.ID)
	if unknown["pool"] || unknown["vm_id"] {
		n.vm = nil
	}
	n.onVM(permission.ReadVM, permission.CreateVM)
	n.onVMIf(desired.Started, permission.PowerVM)
	n.onVMIf(desired.Firewall != nil, permission.SetFirewall)
	n.onVMIf(!unknown["networks"] && asksAgent(desired), permission.AskAgent)
	n.onVMIf(!unknown["networks"] && reportsFirstBoot(desired), permission.WatchBoot)
	n.on(permission.AllocateDisks, "/storage/", desired.Storage)
	for _, name := range slices.Sorted(maps.Keys(desired.DataDisks)) {
		n.on(permission.AllocateDisks, "/storage/", desired.DataDisks[name].Storage)
	}
	n.onDevices(desired.Devices())

	copies, err := n.templateNeeds(ctx, desired, unknown)
	candidates := &schedule.Candidates{Inventory: inv, Listing: listing}
	_ = candidates.Allow(desired, copies) // The plan's own check reports an unknown host.
	for i, candidate := range candidates.Eligible() {
		n.hostNeeds(ctx, desired, candidate, i == 0, unknown)
	}
	if !errors.Is(err, inventory.ErrNoTemplate) {
		err = nil
	}
	return n.list, err
}

// templateNeeds returns the copies that the apply will find. If the template cannot be seen, it adds the
// privileges that would show it.
func (n *needs) templateNeeds(ctx context.Context, desired spec.Node, unknown spec.Unknown) ([]inventory.Template, error) {
	if outcome, planned := n.inventory.Templates.Planned(desired.Template); planned {
		n.list = append(n.list, outcome.CloneNeeds...)
		return outcome.Copies, nil
	}
	if unknown["template"] {
		return nil, nil
	}
	copies, err := n.inventory.Templates.Find(ctx, desired.Template)
	if !errors.Is(err, inventory.ErrNoTemplate) {
		return copies, err
	}
	if _, notAnID := strconv.Atoi(desired.Template); notAnID == nil {
		n.on(permission.CloneTemplate, "/vms/", desired.Template)
	} else {
		// Its NIC may be on a VNet, whose zone would otherwise only be asked for by the next plan.
		n.list = append(n.list, permission.FindTemplate.On("/vms/*"), permission.FindZone.On("/sdn/zones/*"))
	}
	return nil, err
}

// hostNeeds adds what creating the node needs on one of the hosts that the apply may choose.
func (n *needs) hostNeeds(ctx context.Context, desired spec.Node, candidate *schedule.Candidate, first bool, unknown spec.Unknown) {
	t, host, listing := candidate.Template, candidate.Host.Name, candidate.Listing
	var known bool
	if desired.CloudInit, known = desired.CloudInit.AssumingUnknownData(unknown); first && known {
		n.onSeedStorage(listing, host, desired.CloudInit)
	}
	if t.Settings == nil {
		n.onBridges(desired.Networks...)
		return
	}
	candidate.Storage = proxmox.Storage{Name: candidate.BootStorageName(desired)}
	request := candidate.CloneRequest(desired)
	n.onTemplate(t)
	n.onCloned(t.Settings)
	n.onCPUModel(ctx, t.Settings.CPUType(), desired.CPUType)
	_, storageExists := listing.Storage(desired.Storage, "")
	clonesOntoTemplateStorage := request.Storage == "" && (desired.Storage == "" || storageExists) && !unknown["storage"]
	for _, drive := range t.Settings.Drives() {
		if drive.Owner() == t.ID && clonesOntoTemplateStorage {
			n.on(permission.AllocateDisks, "/storage/", drive.Storage())
		}
	}
	migrates := t.Host != host && request.Host == "" && candidate.WhyCannotMigrate(desired) == ""
	n.onVMIf(migrates && !unknown["hosts"] && !unknown["storage"], permission.MigrateVM)
	n.onBridges(lists.Map(t.Settings.NICs(), spec.FoundNetwork)...)
	if !unknown["networks"] {
		n.onKeys(t.Settings, schedule.WithVNetMTU(ctx, n.inventory, desired, host, t.Settings).FirstHardware(listing, t.Settings, t.ID))
	}
	// A fixed MAC is written to the clone's NIC, whatever the template's has.
	n.onVMIf(slices.ContainsFunc(desired.Networks, func(network spec.Network) bool { return network.MAC != "" }), permission.SetNICs)
	if known {
		n.onKeys(t.Settings, desired.ProxmoxCloudInit(t.Settings))
		generated := slices.ContainsFunc(t.Settings.Drives(), proxmox.Drive.IsCloudInit)
		n.onVMIf(generated == (desired.CloudInit.DeliveredBy() == spec.ByDisk), permission.SwapSeedDrive)
	}
}

// onCPUModel adds what custom CPU models take: the one that is cloned, and the one that is then set.
func (n *needs) onCPUModel(ctx context.Context, cloned, set string) {
	const prefix = "custom-"
	var models []string
	for _, cpuType := range slices.Compact([]string{cloned, set}) {
		if model, custom := strings.CutPrefix(cpuType, prefix); custom {
			models = append(models, model)
		}
	}
	if len(models) == 0 {
		return
	}
	version, err := n.inventory.API.Version(ctx)
	switch {
	case err != nil: // Proxmox still checks at apply.
	case mapsCPUModels(version):
		n.on(permission.UseCPUModel, "/mapping/cpu/", models...)
	case set != cloned && strings.HasPrefix(set, prefix):
		n.list = append(n.list, permission.SeeCPUModels.Here())
	}
}

// mapsCPUModels tells whether a Proxmox version guards custom CPU models as it does resource mappings.
func mapsCPUModels(version string) bool {
	var numbers []int
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return slices.Compare(numbers, []int{9, 1, 15}) >= 0
}
