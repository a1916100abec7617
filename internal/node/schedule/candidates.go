// Package schedule chooses the host for a new node, in two steps as the Kubernetes scheduler does.
//
// Filter makes a Candidate of each allowed host, and rules out those that lack a storage, a bridge, a device or a
// way to get the template's disk (filters.go). Reserve then picks among the rest by spread and free memory
// (choose.go), and CloneRequest says how to clone the template there. A plan only filters. Read candidates.go first.
package schedule

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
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
	// devices is how many VMs each of the node's exclusive PCI mappings can serve here.
	devices map[string]int
}

// Candidates has a Candidate for every allowed host, including those that are ruled out.
type Candidates struct {
	Inventory *inventory.Inventory
	Listing   *proxmox.Listing
	All       []Candidate
}

// Filter checks a spec against Proxmox. What no allowed host offers is an error about its
// attribute; what only some lack keeps the node off those.
func Filter(ctx context.Context, inv *inventory.Inventory, desired spec.Node, unknown spec.Unknown) (*Candidates, error) {
	var copies []inventory.Template
	var err error
	if !unknown["template"] {
		if copies, err = inv.Templates.Find(ctx, desired.Template); err != nil {
			return nil, err
		}
	}
	cs := &Candidates{Inventory: inv}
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
	desired.Hosts, desired.Storage, desired.LinkedClone, desired.PCIMappings, desired.Pool = []string{m.At.Host}, m.BootDisk().Storage(), false, nil, ""
	skipped := spec.Unknown{"networks": true, "data_disks": true}
	maps.Copy(skipped, unknown)
	v, err := Filter(ctx, inv, desired, skipped)
	if err != nil {
		return nil, err
	}
	if len(v.Eligible()) == 0 {
		return nil, m.HostDownError()
	}
	t := v.All[0].Template
	if firmware := func(s proxmox.Settings) bool { return s["bios"] == "ovmf" }; t.Settings != nil && firmware(t.Settings) != firmware(m.Config.Next) {
		return nil, problem.At("template", desired.Name+" could not boot a disk of template "+desired.Template,
			"One has UEFI and the other a BIOS, and a rebuild changes only the disk. Turn rollout.rebuild off and replace the nodes one by one with -replace.")
	}
	return &v.All[0], nil
}

// OnlyHost returns the one host that a node is on as its only candidate, or none if that is offline.
func OnlyHost(inv *inventory.Inventory, listing *proxmox.Listing, name string) *Candidates {
	cs := &Candidates{Inventory: inv, Listing: listing}
	if host, _ := listing.Host(name); host.Online {
		cs.All = []Candidate{{Listing: listing, Host: host, devices: map[string]int{}}}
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
		candidate := Candidate{Listing: cs.Listing, Host: host, devices: map[string]int{}}
		if !host.Online {
			candidate.whyNot = "offline"
		}
		if len(copies) > 0 {
			own := slices.IndexFunc(copies, func(t inventory.Template) bool { return t.Host == host.Name })
			candidate.Template = copies[max(own, 0)]
		}
		cs.All = append(cs.All, candidate)
	}
	return nil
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
		for _, nic := range c.Template.Settings.NICs() {
			names = append(names, nic.Properties.Get("bridge"))
		}
	}
	for i, n := range desired.NetworksOn(c.Template.Settings) {
		names = append(names, cmp.Or(n.Bridge, c.Template.Settings.NIC(i).Properties.Get("bridge"), spec.DefaultBridge))
	}
	return names
}

func (c *Candidate) memoryMiB(desired spec.Node) int64 {
	return int64(cmp.Or(desired.MemoryMiB, c.Template.Settings.MemoryMiB()))
}
