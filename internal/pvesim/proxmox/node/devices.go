package node

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/world"
)

// cardUse is who has a PCI device: one VM the whole of it, or several an instance each.
type cardUse struct {
	owner     int
	kind      string
	instances int
}

// cardUses is by PCI address.
type cardUses map[string]cardUse

// add notes what a VM holds, which is ADDRESS or ADDRESS/TYPE.
func (u cardUses) add(vmid int, held string) {
	if address, kind, mediated := strings.Cut(held, "/"); mediated {
		u[address] = cardUse{kind: kind, instances: u[address].instances + 1}
	} else {
		u[address] = cardUse{owner: vmid}
	}
}

func (u cardUse) available(m world.PCIMapping, kind string) int {
	if u.owner != 0 || u.instances > 0 && u.kind != kind {
		return 0
	}
	return m.Types[kind] - u.instances
}

func (s *Service) cardUses(h *cluster.Host) cardUses {
	uses := cardUses{}
	for _, v := range s.VMs.ByID {
		if v.Host == h && v.Process != nil {
			for _, held := range v.Process.Devices {
				uses.add(v.ID, held)
			}
		}
	}
	return uses
}

// listMediatedTypes answers for an address, or for the first device of a mapping that has types. A device that a
// VM has whole is bound to VFIO, and so has none.
func (s *Service) listMediatedTypes(c *api.Call) (any, error) {
	list, uses := []reply.Object{}, s.cardUses(c.Host)
	for _, m := range s.PCI {
		for _, address := range m.Devices[c.Host.Name] {
			if asked := c.Text("device"); asked != address && asked != m.ID || uses[address].owner != 0 {
				continue
			}
			for _, kind := range param.SortedKeys(m.Types) {
				list = append(list, reply.Object{"type": kind, "available": uses[address].available(m, kind), "description": ""})
			}
			return list, nil
		}
	}
	return list, nil
}

// ReserveDevices picks a free PCI device, or an instance on one, for each mapping that a starting VM names.
// Proxmox reserves no USB device: a second VM starts, and takes it from the first.
func (s *Service) ReserveDevices(w world.World, v *vm.VM) ([]string, error) {
	if missing := MissingMappings(w, v.Config, v.Host); len(missing) > 0 {
		kind, id := v.Config.Mapping(missing[0])
		if kind == "dir" {
			return nil, reply.Fail("No directory mapping for node %s.", v.Host.Name)
		}
		return nil, reply.Fail("%s device mapping not found for '%s'", strings.ToUpper(kind), id)
	}
	var reserved []string
	uses := s.cardUses(v.Host)
	for _, key := range v.Config.Keys("hostpci") {
		device := qemuconf.PCIFormat.Parse(v.Config[key])
		i := slices.IndexFunc(s.PCI, func(m world.PCIMapping) bool { return m.ID == device["mapping"] })
		if i < 0 {
			continue
		}
		held, err := uses.pick(s.PCI[i], s.PCI[i].Devices[v.Host.Name], key, device["mdev"])
		if err != nil {
			return nil, err
		}
		uses.add(v.ID, held)
		reserved = append(reserved, held)
	}
	return reserved, nil
}

func (u cardUses) pick(m world.PCIMapping, addresses []string, key, kind string) (string, error) {
	if kind != "" {
		if i := slices.IndexFunc(addresses, func(address string) bool { return u[address].available(m, kind) > 0 }); i >= 0 {
			return addresses[i] + "/" + kind, nil
		}
		return "", reply.Fail("could not create mediated device")
	}
	// Instances reserve nothing, so Proxmox may choose a device that has some.
	switch free := slices.IndexFunc(addresses, func(address string) bool { return u[address].owner == 0 }); {
	case free < 0 && len(addresses) == 1:
		return "", reply.Fail("PCI device '%s' already in use by VMID '%d'", addresses[0], u[addresses[0]].owner)
	case free < 0:
		return "", reply.Fail("could not find a free device for '%s'", key)
	case u[addresses[free]].instances > 0:
		return "", reply.Fail("can't unbind/bind PCI group to VFIO '%s'", addresses[free])
	default:
		return addresses[free], nil
	}
}
