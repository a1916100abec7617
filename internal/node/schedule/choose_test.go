package schedule

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

func TestWhichHostANodeGets(t *testing.T) {
	t.Parallel()
	listing := &proxmox.Listing{Hosts: []proxmox.Host{
		{Name: "big", Online: true, MemoryMiB: 16384}, {Name: "small", Online: true, MemoryMiB: 8192}, {Name: "down", MemoryMiB: 65536},
	}}
	gpu := proxmox.Device{Bus: proxmox.PCI, Mapping: "gpu"}
	onBig := func(cluster string, role mark.Role, group string) []inventory.Guest {
		return []inventory.Guest{{Host: "big", MemoryMiB: 1024, Mark: &mark.Node{Cluster: cluster, Role: role, Group: group}}}
	}
	for name, c := range map[string]struct {
		guests []inventory.Guest
		edit   func(*spec.Node)
		// want is the host, or a part of the error.
		want string
	}{
		"the most free memory":        {want: "big"},
		"any guest's memory counts":   {guests: []inventory.Guest{{Host: "big", MemoryMiB: 12288}}, want: "small"},
		"apart from its group":        {guests: onBig("lab", mark.Worker, "worker"), want: "small"},
		"beside another group":        {guests: onBig("lab", mark.Worker, "gpu"), want: "big"},
		"beside another cluster":      {guests: onBig("prod", mark.Worker, "worker"), want: "big"},
		"control planes always apart": {onBig("lab", mark.ControlPlane, "other"), func(s *spec.Node) { s.Role = mark.ControlPlane }, "small"},
		"only allowed hosts":          {edit: func(s *spec.Node) { s.Hosts = []string{"small"} }, want: "small"},
		"only a host that is down":    {edit: func(s *spec.Node) { s.Hosts = []string{"down"} }, want: "down: offline"},
		"too large":                   {edit: func(s *spec.Node) { s.MemoryMiB = 20480 }, want: "Lower memory_mib"},
		"overcommitted":               {edit: func(s *spec.Node) { s.MemoryMiB, s.OvercommitPercent = 20480, 50 }, want: "big"},
		"the only device is taken": {
			[]inventory.Guest{{Host: "big", Devices: []proxmox.Device{gpu}}}, func(s *spec.Node) { s.PCIMappings = []string{"gpu"} }, "small",
		},
	} {
		desired := spec.Node{Name: "n", Settings: spec.Settings{Cluster: "lab", Role: mark.Worker, Attributes: spec.Attributes{MemoryMiB: 2048}}}
		if c.edit != nil {
			c.edit(&desired)
		}
		candidates := &Candidates{Listing: listing}
		if err := candidates.Allow(desired, nil); err != nil {
			t.Fatal(err)
		}
		for _, candidate := range candidates.All {
			candidate.supply[gpu] = 1
		}
		_, isHost := listing.Host(c.want)
		switch got, _, err := candidates.Choose(c.guests, desired); {
		case err == nil && got.Host.Name != c.want:
			t.Errorf("%s: got %s, want %q", name, got.Host.Name, c.want)
		case err != nil && (isHost || !strings.Contains(err.Error(), c.want)):
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
