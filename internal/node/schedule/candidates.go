// Package schedule chooses the host for a new node, in two steps as the Kubernetes scheduler does.
//
// Filter makes a Candidate of each allowed host, and rules out those that lack a storage, a bridge, a device or a
// way to get the template's disk (filters.go). Reserve then picks among the rest by spread and free memory,
// and CloneRequest says how to clone the template there. A plan only filters. Read candidates.go first.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
	"terraform-provider-pve/internal/pve/vm"
)

// Candidate is one host, with the copy of the template and the storages that a node would use there.
type Candidate struct {
	Listing *proxmox.Listing
	Host    proxmox.Host
	// whyNot is why the node cannot run here, or empty.
	whyNot   string
	Template inventory.Template
	// Storage holds the boot disk, and SeedStorage the cloud-init upload or snippets.
	Storage, SeedStorage proxmox.Storage
	// result is the configuration that the VM would have here.
	result proxmox.Settings
	// inherited tells that whyNot comes from the template, and not from the node's own attributes.
	inherited bool
	// supply is how many VMs can have each of the result's devices here. One that is missing sets no limit.
	supply map[proxmox.Device]int
}

// Candidates has a Candidate for every allowed host, including those that are ruled out.
type Candidates struct {
	Inventory *inventory.Inventory
	Listing   *proxmox.Listing
	All       []Candidate
	// diskOnly tells that the template is to give only its disks, to a node that exists.
	diskOnly bool
}

// Filter checks a spec against Proxmox. What no allowed host offers is an error about its
// attribute; what only some lack keeps the node off those.
func Filter(ctx context.Context, inv *inventory.Inventory, desired spec.Node, unknown spec.Unknown) (*Candidates, error) {
	return (&Candidates{Inventory: inv}).filter(ctx, desired, unknown)
}

// ForDonor is Filter for a clone that lends its disks to a rebuild, and never starts.
func ForDonor(ctx context.Context, inv *inventory.Inventory, donor spec.Node) (*Candidates, error) {
	return (&Candidates{Inventory: inv, diskOnly: true}).filter(ctx, donor, spec.Unknown{"cloud_init": true})
}

func (cs *Candidates) filter(ctx context.Context, desired spec.Node, unknown spec.Unknown) (*Candidates, error) {
	inv := cs.Inventory
	var copies []inventory.Template
	var err error
	if !unknown["template"] {
		if copies, err = inv.Templates.Find(ctx, desired.Template); err != nil {
			return nil, err
		}
	}
	if cs.Listing, err = inv.RecentListing(ctx); err != nil {
		return nil, err
	}
	if err := cs.Allow(desired, copies); err != nil {
		return nil, err
	}
	if err := cs.require(ctx, desired, unknown); err != nil {
		return nil, err
	}
	return cs, nil
}

// ForRebuild checks that a node can get a new boot disk and first boot where it is.
func ForRebuild(ctx context.Context, inv *inventory.Inventory, desired spec.Node, m *vm.Machine, unknown spec.Unknown) (*Candidate, error) {
	desired.Hosts, desired.Storage, desired.LinkedClone, desired.Pool = []string{m.At.Host}, m.BootDisk().Storage(), false, ""
	skipped := spec.Unknown{"networks": true, "data_disks": true}
	maps.Copy(skipped, unknown)
	v, err := (&Candidates{Inventory: inv, diskOnly: true}).filter(ctx, desired, skipped)
	if err != nil {
		return nil, err
	}
	if len(v.Eligible()) == 0 {
		return nil, m.HostDownError()
	}
	template := v.All[0].Template
	if planned, ok := inv.Templates.Planned(desired.Template); ok && len(planned.Copies) > 0 {
		template = planned.Copies[0]
	}
	if why := desired.WhyNotBootable(m.Config.Next, template.Settings, template.ID); template.Settings != nil && why != "" {
		return nil, problem.Refuse("template", desired.Name+" could not boot a disk of template "+desired.Template,
			"%s, and a rebuild keeps the VM. Use a template that matches, or turn rollout.rebuild off and replace the nodes one by one with -replace. "+
				"A destroy with -refresh=false skips this check.", why)
	}
	if template.Settings != nil {
		if controller := spec.FitToDisk(m.Config.Next, m.At.ID, template.Settings, template.ID)["scsihw"]; controller != "" && !strings.HasPrefix(controller, "virtio-scsi") {
			problem.Warn(ctx, problem.At("template", desired.Name+" will have no VirtIO SCSI controller",
				"It gets the %s of template %d, to which the Proxmox CSI driver cannot attach volumes. Run: qm set %[2]d --scsihw virtio-scsi-single", controller, template.ID))
		}
	}
	return &v.All[0], nil
}

// OnlyHost returns the one host that a node is on as its only candidate, or none if that is offline.
func OnlyHost(inv *inventory.Inventory, listing *proxmox.Listing, name string) *Candidates {
	cs := &Candidates{Inventory: inv, Listing: listing}
	if host, _ := listing.Host(name); host.Online {
		cs.All = []Candidate{{Listing: listing, Host: host, supply: map[proxmox.Device]int{}}}
	}
	return cs
}

// With sets the configuration that an existing VM is to have.
func (cs *Candidates) With(result proxmox.Settings) *Candidates {
	for i := range cs.All {
		cs.All[i].result = result
	}
	return cs
}

// Allow adds a Candidate for each allowed host, with that host's own copy of the template if it has one.
func (cs *Candidates) Allow(desired spec.Node, copies []inventory.Template) error {
	if err := CheckHosts(cs.Listing, desired.Hosts); err != nil {
		return err
	}
	for _, host := range cs.Listing.Hosts {
		if len(desired.Hosts) > 0 && !slices.Contains(desired.Hosts, host.Name) {
			continue
		}
		candidate := Candidate{Listing: cs.Listing, Host: host, supply: map[proxmox.Device]int{}}
		if !host.Online {
			candidate.whyNot = "offline"
		}
		if len(copies) > 0 {
			own := slices.IndexFunc(copies, func(t inventory.Template) bool { return t.Host == host.Name })
			candidate.Template = copies[max(own, 0)]
		}
		candidate.result = cs.resultOf(desired, candidate.Template.Settings, candidate.Template.ID)
		cs.All = append(cs.All, candidate)
	}
	return nil
}

func (cs *Candidates) resultOf(desired spec.Node, have proxmox.Settings, id int) proxmox.Settings {
	if cs.diskOnly {
		return spec.DonorResult(have)
	}
	return desired.Result(cs.Listing, have, id)
}

// BeforeMove returns what a clone has to be rid of to leave its template's host.
func (cs *Candidates) BeforeMove(desired spec.Node, m *vm.Machine) proxmox.Settings {
	return spec.BeforeMove(m.Config.Next, cs.resultOf(desired, m.Config.Next, m.At.ID))
}

// Eligible returns the candidates that nothing has ruled out yet.
func (cs *Candidates) Eligible() []*Candidate {
	var eligible []*Candidate
	for i := range cs.All {
		if cs.All[i].whyNot == "" {
			eligible = append(eligible, &cs.All[i])
		}
	}
	return eligible
}

// Exclude rules out each candidate for which whyNot gives a reason, and tells whether that left none.
func (cs *Candidates) Exclude(whyNot func(*Candidate) string) (nowhere bool) {
	before := cs.Eligible()
	for _, candidate := range before {
		candidate.whyNot = whyNot(candidate)
	}
	return len(before) > 0 && len(cs.Eligible()) == 0
}

// BootStorageName is where the node's disks go.
func (c *Candidate) BootStorageName(desired spec.Node) string {
	return cmp.Or(desired.Storage, c.Template.BootDisk().Storage())
}

// bridges returns the bridge of each NIC that the node will have, "" where none is named.
func (c *Candidate) bridges(desired spec.Node) []string {
	var names []string
	if desired.Networks == nil {
		names = lists.Map(c.Template.Settings.NICs(), func(nic proxmox.NIC) string { return nic.Properties.Get("bridge") })
	}
	for i, n := range desired.NetworksOn(c.Template.Settings) {
		names = append(names, cmp.Or(n.Bridge, c.Template.Settings.NIC(i).Properties.Get("bridge"), spec.DefaultBridge))
	}
	return names
}

func (c *Candidate) memoryMiB(desired spec.Node) int64 {
	return int64(cmp.Or(desired.MemoryMiB, c.Template.Settings.MemoryMiB()))
}

// Reserve chooses a host and reserves the node's memory and its place in the spread there, so that other creates
// of this run count it.
func (cs *Candidates) Reserve(ctx context.Context, guests []inventory.Guest, desired spec.Node) (*inventory.Guest, *Candidate, error) {
	reserved := &cs.Inventory.Reserved
	reserved.Choosing.Lock()
	defer reserved.Choosing.Unlock()
	if len(inventory.MarkedAs(reserved.Overlay(nil), desired.Cluster, desired.Name)) > 0 {
		return nil, nil, problem.At("name", "Two nodes are named "+desired.Name, "This run already creates %s in cluster %s. Give each node its own name.", desired.Name, desired.Cluster)
	}
	candidate, host, err := cs.Choose(reserved.Overlay(guests), desired)
	if err != nil {
		return nil, nil, err
	}
	if desired.Role == mark.ControlPlane && host.ControlPlanes > 0 {
		problem.Warn(ctx, problem.At("hosts", desired.Name+" shares a host with another control plane",
			"No other allowed host had room, so losing %s takes %d control planes of %s down at once. Allow more hosts, or free memory on them.",
			host.Name, host.ControlPlanes+1, desired.Cluster))
	}
	entry := &inventory.Guest{Host: host.Name, MemoryMiB: candidate.memoryMiB(desired), Devices: candidate.result.Devices(), Mark: new(desired.UpdateMark(mark.Node{}))}
	entry.Mark.BootstrapRole = desired.FirstBootstrapRole()
	reserved.Add(entry)
	return entry, candidate, nil
}

// Choose picks a host, given the guests that are on each.
func (cs *Candidates) Choose(guests []inventory.Guest, desired spec.Node) (*Candidate, placement.Host, error) {
	hosts := make([]placement.Host, len(cs.All))
	request := placement.Request{ControlPlane: desired.Role == mark.ControlPlane, OvercommitPercent: desired.OvercommitPercent}
	for i := range cs.All {
		hosts[i] = cs.All[i].usage(guests, desired)
		request.MemoryMiB = max(request.MemoryMiB, cs.All[i].memoryMiB(desired))
	}
	host, err := placement.Choose(hosts, request)
	if noRoom, ok := errors.AsType[*placement.NoRoom](err); ok && noRoom.ForWantOfMemory() {
		return nil, host, problem.At("memory_mib", desired.Name+" fits on no host",
			"It needs %d MiB, and every guest's memory counts as committed, running or not:\n\n%w\n\nLower memory_mib, allow more hosts, or raise memory_overcommit_percent.", request.MemoryMiB, err)
	} else if err != nil {
		return nil, host, problem.At("hosts", desired.Name+" fits on no host", "None of the allowed hosts can run it:\n\n%w\n\nMend one of them, or allow another.", err)
	}
	return &cs.All[slices.Index(hosts, host)], host, nil
}

func (c *Candidate) usage(guests []inventory.Guest, desired spec.Node) placement.Host {
	host := placement.Host{Name: c.Host.Name, Obstacle: c.whyNot, MemoryMiB: c.Host.MemoryMiB}
	for _, guest := range guests {
		if guest.Host != host.Name {
			continue
		}
		host.CommittedMiB += guest.MemoryMiB
		if !desired.ClusterRef().Includes(guest.Mark) {
			continue
		}
		if guest.Mark.Group == desired.Group() {
			host.GroupMembers++
		}
		if guest.Mark.Role == mark.ControlPlane {
			host.ControlPlanes++
		}
	}
	host.Obstacle = cmp.Or(host.Obstacle, c.whyDevicesTaken(devicesOn(host.Name, guests)))
	return host
}
