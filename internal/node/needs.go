package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
	built "terraform-provider-pve/internal/pve/template"
)

// needs gathers the privileges of one change, on the paths that it really uses.
type needs struct {
	list []permission.Need
	// vm holds the paths through which the VM may be governed, and is empty while they are unknown.
	vm []string
}

func needsOn(pool string, id int) *needs {
	n := &needs{vm: []string{"/vms/" + cmp.Or(numberOrNone(id), "*")}}
	if pool != "" {
		n.vm = append([]string{"/pool/" + pool}, n.vm...)
	}
	return n
}

func (n *needs) onVM(when bool, jobs ...permission.Job) {
	for _, job := range jobs {
		if when && len(n.vm) > 0 {
			n.list = append(n.list, job.On(n.vm...))
		}
	}
}

// on adds a job for each of some objects that has a name.
func (n *needs) on(job permission.Job, parent string, names ...string) {
	for _, name := range nonEmpty(slices.Clone(names)...) {
		n.list = append(n.list, job.On(parent+name))
	}
}

func (n *needs) onBridges(networks ...Network) {
	for _, network := range networks {
		if network.Bridge != "" {
			n.list = append(n.list, permission.UseBridge.OnBridge(network.Bridge, network.VLAN))
		}
	}
}

// onTemplate adds what any clone of a copy takes. The plan of one that is yet to be built has its own path.
func (n *needs) onTemplate(t template) {
	if t.ID != built.UnbuiltID {
		n.on(permission.CloneTemplate, "/vms/", strconv.Itoa(t.ID))
	}
}

// onKeys adds what writing settings takes, beyond what every create has.
func (n *needs) onKeys(have, want proxmox.Settings) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if have[key] == want[key] {
			continue
		}
		switch strings.TrimRight(key, "0123456789") {
		case "cores", "cpu", "sockets", "vcpus":
			n.onVM(true, permission.SetCPU)
		case "ipconfig", "nameserver", "searchdomain", "ciuser", "sshkeys", "cicustom":
			n.onVM(true, permission.SetCloudInit)
		case "net":
			n.onVM(true, permission.SetNICs)
			n.onBridges(foundNetwork(proxmox.NIC{Properties: want.Properties(key)}))
		}
	}
}

func (n *needs) onMedia(listing *proxmox.Listing, host string, c CloudInit) {
	snippetStorage, _, _ := strings.Cut(c.UserDataVolume, ":")
	n.on(permission.FindSnippets, "/storage/", snippetStorage)
	switch c.delivery() {
	case ByDisk:
		n.on(permission.UploadSeed, "/storage/", cmp.Or(mediaStorage(listing, c, host, "import"), "local"))
	case BySnippet:
		n.on(permission.FindSnippets, "/storage/", cmp.Or(mediaStorage(listing, c, host, "snippets"), "local"))
		n.onVM(true, permission.SetCloudInit)
	case ByProxmox:
	}
}

// asksAgent tells whether a start of the node would wait for the guest agent.
func (s Spec) asksAgent() bool {
	dynamic := s.Networks == nil || slices.ContainsFunc(s.Networks[:1], func(n Network) bool {
		return n.Address == addressing.DHCP || n.IPv6Address == addressing.DHCP || n.IPv6Address == addressing.Auto
	})
	return s.Started && valueOr(s.Agent, true) && s.WaitFor != WaitRunning && (s.WaitFor == WaitAgent || dynamic)
}

// reportsFirstBoot tells whether the guest agent could say why a first boot failed, for a node that needs it for nothing else.
func (s Spec) reportsFirstBoot() bool {
	return s.Bootstrap.Distribution != "" && s.Started && valueOr(s.Agent, true) && s.WaitFor != WaitRunning && !s.asksAgent()
}

// CreateNeeds returns what creating a node takes. Beside it comes the error of a template that
// cannot be seen, whose own needs are then missing.
func (s *Service) CreateNeeds(ctx context.Context, spec Spec, unknown Unknown) ([]permission.Need, error) {
	listing, err := s.listing(ctx)
	if err != nil {
		return nil, err
	}
	n := needsOn(spec.Pool, spec.ID)
	if unknown["pool"] || unknown["vm_id"] {
		n.vm = nil
	}
	n.onVM(true, permission.ReadVM, permission.CreateVM)
	n.onVM(spec.Started, permission.PowerVM)
	n.onVM(spec.Firewall != nil, permission.SetFirewall)
	n.onVM(!unknown["networks"] && spec.asksAgent(), permission.AskAgent)
	n.onVM(!unknown["networks"] && spec.reportsFirstBoot(), permission.WatchBoot)
	n.on(permission.AllocateDisks, "/storage/", spec.Storage)
	for _, name := range slices.Sorted(maps.Keys(spec.DataDisks)) {
		n.on(permission.AllocateDisks, "/storage/", spec.DataDisks[name].Storage)
	}
	n.on(permission.UseMapping, "/mapping/pci/", spec.PCIMappings...)

	copies, err := s.templateNeeds(ctx, n, spec, unknown)
	v := &survey{listing: listing}
	_ = v.allow(spec, copies) // The plan's own check reports an unknown host.
	for i, here := range v.open() {
		s.siteNeeds(ctx, n, &build{spec: spec, survey: v, site: here}, i == 0, unknown)
	}
	if !errors.Is(err, errNoTemplate) {
		err = nil
	}
	return n.list, err
}

// templateNeeds returns the copies that the apply will find. For a template that is out of sight, it adds what would show it.
func (s *Service) templateNeeds(ctx context.Context, n *needs, spec Spec, unknown Unknown) ([]template, error) {
	if outcome, planned := s.plannedTemplate(spec.Template); planned {
		n.list = append(n.list, outcome.CloneNeeds...)
		var copies []template
		for _, c := range outcome.Copies {
			copies = append(copies, template{c.VM, c.Settings})
		}
		return copies, nil
	}
	if unknown["template"] {
		return nil, nil
	}
	copies, err := s.findTemplate(ctx, spec.Template)
	if !errors.Is(err, errNoTemplate) {
		return copies, err
	}
	if _, notAnID := strconv.Atoi(spec.Template); notAnID == nil {
		n.on(permission.CloneTemplate, "/vms/", spec.Template)
	} else {
		// Its NIC may be on a VNet, whose zone would otherwise take a round of its own.
		n.list = append(n.list, permission.FindTemplate.On("/vms/*"), permission.FindZone.On("/sdn/zones/*"))
	}
	return nil, err
}

// siteNeeds adds what it takes to make the node on one host, which apply may choose.
func (s *Service) siteNeeds(ctx context.Context, n *needs, b *build, first bool, unknown Unknown) {
	spec, here, listing := b.spec, b.site, b.survey.listing
	t, host := here.template, here.host.Name
	var foreseen bool
	if spec.CloudInit, foreseen = spec.CloudInit.foreseen(unknown); first && foreseen {
		n.onMedia(listing, host, spec.CloudInit)
	}
	if t.settings == nil {
		n.onBridges(spec.Networks...)
		return
	}
	here.storage = proxmox.Storage{Name: here.bootStorage(spec)}
	route := b.route()
	n.onTemplate(t)
	n.on(permission.UseMapping, "/mapping/pci/", t.settings.PCIMappings()...)
	s.onCPUModel(ctx, n, t.settings.CPUType(), spec.CPUType)
	for _, drive := range t.settings.Drives() {
		// The clone lands on the template's own storage unless the request names another.
		if drive.Owner() == t.ID && route.Storage == "" && (spec.Storage == "" || listed(listing, spec.Storage)) && !unknown["storage"] {
			n.on(permission.AllocateDisks, "/storage/", drive.Storage())
		}
	}
	n.onVM(t.Host != host && route.Host == "" && b.survey.whyStuck(here, spec) == "" && !unknown["hosts"] && !unknown["storage"], permission.MigrateVM)
	for _, nic := range t.settings.NICs() {
		n.onBridges(foundNetwork(nic))
	}
	if !unknown["networks"] {
		n.onKeys(t.settings, s.withVNetMTU(ctx, spec, host, t.settings).firstHardware(listing, t.settings, t.ID))
	}
	// A fixed MAC is written to the clone's NIC, whatever the template's has.
	n.onVM(slices.ContainsFunc(spec.Networks, func(network Network) bool { return network.MAC != "" }), permission.SetNICs)
	if foreseen {
		n.onKeys(t.settings, spec.proxmoxCloudInit(t.settings))
		generated := slices.ContainsFunc(t.settings.Drives(), proxmox.Drive.IsCloudInit)
		n.onVM(generated == (spec.CloudInit.delivery() == ByDisk), permission.SwapSeedDrive)
	}
}

func listed(listing *proxmox.Listing, storage string) bool {
	_, ok := listing.Storage(storage, "")
	return ok
}
