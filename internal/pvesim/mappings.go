package pvesim

import (
	"fmt"
	"slices"

	"terraform-provider-pve/internal/pvesim/param"
)

var mappingPrivileges = []string{"Mapping.Modify", "Mapping.Use", "Mapping.Audit"}

func mappingRoutes() []route {
	return []route{
		{"GET /cluster/mapping/pci", param.Set{"check-node": param.Node}, nil, listMappings},
		{"GET /cluster/mapping/pci/{id}", nil, needs("/mapping/pci/{id}", mappingPrivileges...), readMapping},
	}
}

func (m PCIMapping) describe() object {
	entries := []string{}
	for _, host := range sortedKeys(m.Devices) {
		for _, path := range m.Devices[host] {
			entries = append(entries, fmt.Sprintf("id=%s,node=%s,path=%s", m.DeviceID, host, path))
		}
	}
	return object{"id": m.ID, "type": "pci", "map": entries, "digest": digest(m)}
}

func listMappings(c *call) (any, error) {
	list := []object{}
	for _, m := range c.mappings {
		if !c.may("/mapping/pci/"+m.ID, mappingPrivileges...) {
			continue
		}
		o := m.describe()
		if node := c.text("check-node"); node != "" {
			if o["checks"] = []object{}; len(m.Devices[node]) == 0 {
				o["checks"] = []object{{"severity": "warning", "message": "No mapping for node " + node + "."}}
			}
		}
		list = append(list, o)
	}
	return list, nil
}

func readMapping(c *call) (any, error) {
	for _, m := range c.mappings {
		if m.ID == c.text("id") {
			return m.describe(), nil
		}
	}
	return nil, fail("mapping '%s' not found", c.text("id"))
}

func (s *Server) mappedDevices(id string, h *host) []string {
	for _, m := range s.mappings {
		if m.ID == id {
			return m.Devices[h.Name]
		}
	}
	return nil
}

// reserveDevices picks a free PCI device for each mapping that a starting VM names.
func (s *Server) reserveDevices(v *vm) ([]string, error) {
	users := map[string]int{}
	for _, other := range s.vms {
		if other.host == v.host && other.run != nil {
			for _, device := range other.run.devices {
				users[device] = other.id
			}
		}
	}
	var reserved []string
	for _, key := range v.config.keys("hostpci") {
		mapping := pciFormat.Parse(v.config[key])["mapping"]
		if mapping == "" {
			continue
		}
		devices := s.mappedDevices(mapping, v.host)
		free := slices.IndexFunc(devices, func(device string) bool { return users[device] == 0 })
		switch {
		case len(devices) == 0:
			return nil, fail("PCI device mapping not found for '%s'", mapping)
		case free < 0 && len(devices) == 1:
			return nil, fail("PCI device '%s' already in use by VMID '%d'", devices[0], users[devices[0]])
		case free < 0:
			return nil, fail("could not find a free device for '%s'", key)
		}
		users[devices[free]], reserved = v.id, append(reserved, devices[free])
	}
	return reserved, nil
}
