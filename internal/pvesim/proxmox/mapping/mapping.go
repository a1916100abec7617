// Package mapping serves /cluster/mapping/pci.
package mapping

import (
	"fmt"
	"slices"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/world"
)

// Service serves the PCI mappings, and gives their devices to the VMs that start.
type Service struct {
	VMs *vm.Registry

	PCI []world.PCIMapping
}

var mappingPrivileges = []string{"Mapping.Modify", "Mapping.Use", "Mapping.Audit"}

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.On("GET /cluster/mapping/pci", param.Set{"check-node": param.Node}, nil, s.listMappings),
		api.On("GET /cluster/mapping/pci/{id}", nil, api.Needs("/mapping/pci/{id}", mappingPrivileges...), s.readMapping),
	}
}

func describeMapping(m world.PCIMapping) reply.Object {
	entries := []string{}
	for _, host := range conf.SortedKeys(m.Devices) {
		for _, path := range m.Devices[host] {
			entries = append(entries, fmt.Sprintf("id=%s,node=%s,path=%s", m.DeviceID, host, path))
		}
	}
	return reply.Object{"id": m.ID, "type": "pci", "map": entries, "digest": conf.Digest(m)}
}

func (s *Service) listMappings(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, m := range s.PCI {
		if !c.May("/mapping/pci/"+m.ID, mappingPrivileges...) {
			continue
		}
		o := describeMapping(m)
		if node := c.Text("check-node"); node != "" {
			if o["checks"] = []reply.Object{}; len(m.Devices[node]) == 0 {
				o["checks"] = []reply.Object{{"severity": "warning", "message": "No mapping for node " + node + "."}}
			}
		}
		list = append(list, o)
	}
	return list, nil
}

func (s *Service) readMapping(c *api.Call) (any, error) {
	for _, m := range s.PCI {
		if m.ID == c.Text("id") {
			return describeMapping(m), nil
		}
	}
	return nil, reply.Fail("mapping '%s' not found", c.Text("id"))
}

func (s *Service) MappedDevices(id string, h *cluster.Host) []string {
	for _, m := range s.PCI {
		if m.ID == id {
			return m.Devices[h.Name]
		}
	}
	return nil
}

// ReserveDevices picks a free PCI device for each mapping that a starting VM names.
func (s *Service) ReserveDevices(v *vm.VM) ([]string, error) {
	users := map[string]int{}
	for _, other := range s.VMs.ByID {
		if other.Host == v.Host && other.Process != nil {
			for _, device := range other.Process.Devices {
				users[device] = other.ID
			}
		}
	}
	var reserved []string
	for _, key := range v.Config.Keys("hostpci") {
		mapping := v.Config.PCIMapping(key)
		if mapping == "" {
			continue
		}
		devices := s.MappedDevices(mapping, v.Host)
		free := slices.IndexFunc(devices, func(device string) bool { return users[device] == 0 })
		switch {
		case len(devices) == 0:
			return nil, reply.Fail("PCI device mapping not found for '%s'", mapping)
		case free < 0 && len(devices) == 1:
			return nil, reply.Fail("PCI device '%s' already in use by VMID '%d'", devices[0], users[devices[0]])
		case free < 0:
			return nil, reply.Fail("could not find a free device for '%s'", key)
		}
		users[devices[free]], reserved = v.ID, append(reserved, devices[free])
	}
	return reserved, nil
}
