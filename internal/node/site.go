package node

import (
	"cmp"
	"context"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
)

// site is how a node would be made on one host.
type site struct {
	host proxmox.Host
	// obstacle is why it cannot be, or empty.
	obstacle string
	template template
	// storage holds the boot disk, media the cloud-init upload or snippets.
	storage, media proxmox.Storage
	// devices is how many VMs each of the node's exclusive PCI mappings can serve here.
	devices map[string]int
}

// survey is a new node's prospects on every allowed host.
type survey struct {
	listing *proxmox.Listing
	sites   []site
}

// survey checks a spec against Proxmox. What no allowed host offers is an error about its
// attribute; what only some lack keeps the node off those.
func (s *Service) survey(ctx context.Context, spec Spec, unknown Unknown) (*survey, error) {
	var copies []template
	var err error
	if !unknown["template"] {
		if copies, err = s.findTemplate(ctx, spec.Template); err != nil {
			return nil, err
		}
	}
	v := &survey{}
	if v.listing, err = s.recentListing(ctx); err != nil {
		return nil, err
	}
	if err := v.allow(spec, copies); err != nil {
		return nil, err
	}
	if err := s.require(ctx, v, spec, unknown); err != nil {
		return nil, err
	}
	return v, nil
}

func (v *survey) allow(spec Spec, copies []template) error {
	if err := checkHosts(v.listing, spec.Hosts); err != nil {
		return err
	}
	for _, host := range v.listing.Hosts {
		if len(spec.Hosts) > 0 && !slices.Contains(spec.Hosts, host.Name) {
			continue
		}
		here := site{host: host, devices: map[string]int{}}
		if !host.Online {
			here.obstacle = "offline"
		}
		if len(copies) > 0 {
			own := slices.IndexFunc(copies, func(t template) bool { return t.Host == host.Name })
			here.template = copies[max(own, 0)]
		}
		v.sites = append(v.sites, here)
	}
	return nil
}

// open returns the sites that nothing rules out yet.
func (v *survey) open() []*site {
	var open []*site
	for i := range v.sites {
		if v.sites[i].obstacle == "" {
			open = append(open, &v.sites[i])
		}
	}
	return open
}

// need rules out each site for which lack gives a reason, and tells whether that left none.
func (v *survey) need(lack func(*site) string) (nowhere bool) {
	before := v.open()
	for _, here := range before {
		here.obstacle = lack(here)
	}
	return len(before) > 0 && len(v.open()) == 0
}

// bootStorage is where the node's disks go.
func (here *site) bootStorage(spec Spec) string {
	disk, _ := bootDisk(here.template.settings, here.template.ID)
	return cmp.Or(spec.Storage, disk.Storage())
}

// bridges returns the bridge of each NIC that the node will have, "" where none is named.
func (here *site) bridges(spec Spec) []string {
	var names []string
	if spec.Networks == nil {
		for _, nic := range here.template.settings.NICs() {
			names = append(names, nic.Properties.Get("bridge"))
		}
	}
	for i, n := range spec.networksOn(here.template.settings) {
		names = append(names, cmp.Or(n.Bridge, here.template.settings.NIC(i).Properties.Get("bridge"), defaultBridge))
	}
	return names
}

func (here *site) memoryMiB(spec Spec) int64 {
	return int64(cmp.Or(spec.MemoryMiB, here.template.settings.MemoryMiB()))
}
