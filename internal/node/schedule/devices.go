package schedule

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
)

// RequireMappings rules out the hosts that lack one of the resulting VM's mapped devices, and notes how many the
// others have.
func (cs *Candidates) RequireMappings(ctx context.Context, desired spec.Node) error {
	var last deviceFault
	var failure error
	nowhere := cs.Exclude(func(candidate *Candidate) string {
		for _, device := range candidate.result.Devices() {
			fault, err := cs.countDevice(ctx, candidate, device)
			if proxmox.IsHostDown(err) {
				return "does not answer"
			} else if err != nil {
				failure = err
			} else if fault.why != "" {
				candidate.inherited = desired.MappingIndex(device) < 0
				// A host that has the mapping has the more telling fault.
				if last.why == "" || candidate.supply[device.Whole()] > 0 {
					last = fault
				}
				return fault.why
			}
		}
		return ""
	})
	if failure != nil || !nowhere || last.why == "" {
		return failure
	}
	if i := desired.MappingIndex(last.device); i >= 0 {
		return problem.At(fmt.Sprintf("%s[%d]", spec.MappingAttribute(last.device.Bus), i), last.summary, "%s", last.fix)
	}
	remove := "remove it from the template"
	if last.device.Bus != proxmox.Dir {
		remove = "set " + spec.MappingAttribute(last.device.Bus) + " = []"
	}
	return problem.At("template", last.summary, "%s inherits it from template %s. To do without it, %s. %s", desired.Name, desired.Template, remove, last.fix)
}

// deviceFault is why a host cannot give a VM a device, and the error if no host can.
type deviceFault struct {
	device            proxmox.Device
	why, summary, fix string
}

func (cs *Candidates) countDevice(ctx context.Context, candidate *Candidate, device proxmox.Device) (deviceFault, error) {
	mappings, err := cs.Inventory.Mappings(ctx, device.Bus)
	name, host := device.Mapping, candidate.Host.Name
	mapping := mappings[name]
	switch {
	case err != nil:
		return deviceFault{}, err
	case len(mapping.Paths[host]) == 0:
		return deviceFault{device, "has no device for the mapping " + name, "No allowed host has the mapping " + name, fmt.Sprintf(
			"Add it under Datacenter, Resource Mappings, and grant Mapping.Use on %s. The mappings are: %s.", device.ACLPath(), problem.Choices(slices.Collect(maps.Keys(mappings))))}, nil
	case device.Bus == proxmox.Dir: // Any number of VMs can share one.
		return deviceFault{}, nil
	}
	if candidate.supply[device.Whole()] = len(mapping.Paths[host]); device.Type == "" {
		return deviceFault{}, nil
	}
	if !mapping.Mediated {
		return deviceFault{device, "cannot split the devices of " + name, "The mapping " + name + " has no mediated types",
			"Remove mdev to take a whole device, or turn on Use with Mediated Devices for it under Datacenter, Resource Mappings."}, nil
	}
	instances, err := cs.Inventory.Instances(ctx, host, name, mapping)
	switch count, offered := instances[device.Type]; {
	case err != nil:
		return deviceFault{}, err
	case instances == nil:
		problem.Warn(ctx, problem.At("pci_mappings", "The instances of "+device.String()+" cannot be counted",
			"A node may be placed where none is free, and then fail to start. Grant Sys.Audit on /."))
	case !offered:
		return deviceFault{device, "has no type " + device.Type + " on the mapping " + name, "No allowed host has the mediated type " + device.Type,
			fmt.Sprintf("On %s the mapping %s offers: %s.", host, name, problem.Choices(slices.Collect(maps.Keys(instances))))}, nil
	default:
		candidate.supply[device] = count
	}
	return deviceFault{}, nil
}

// whyDevicesTaken says which of the resulting VM's devices are used up, given those of the host's other VMs.
// A VM that is off counts, since it must be able to start. On one host a mapping serves whole devices or one type:
// Proxmox takes the first card that seems free, so a mix would depend on the order in which the VMs start.
func (c *Candidate) whyDevicesTaken(others []proxmox.Device) string {
	wanted := c.result.Devices()
	all := slices.Concat(wanted, others)
	for _, device := range wanted {
		clash := slices.IndexFunc(all, func(other proxmox.Device) bool { return other != device && other.Whole() == device.Whole() })
		switch have, counted := c.supply[device]; {
		case clash >= 0:
			return fmt.Sprintf("the mapping %s is in use as %q", device.Mapping, all[clash])
		case !counted || count(all, device) <= have:
		case device.Type == "":
			return "every device of the mapping " + device.Mapping + " is taken"
		default:
			return "every instance of " + device.String() + " is taken"
		}
	}
	return ""
}

// CheckDeviceSupply counts a node's devices together with those of the other nodes in this plan. tooFew is an
// error where the hosts do not have that many, and taken where they do but other VMs have them.
func (cs *Candidates) CheckDeviceSupply(ctx context.Context, desired spec.Node, own int) (tooFew, taken error) {
	eligible := cs.Eligible()
	if len(eligible) == 0 || len(eligible[0].supply) == 0 || desired.Name == "" {
		return nil, nil
	}
	node := inventory.PlannedDevices{Cluster: desired.Cluster, Name: desired.Name, Devices: eligible[0].result.Devices()}
	for _, candidate := range eligible {
		node.Hosts = append(node.Hosts, candidate.Host.Name)
	}
	// Only a node that has no other host to go to is sure to compete.
	rivals := slices.DeleteFunc(cs.Inventory.ExpectDevices(node), func(rival inventory.PlannedDevices) bool {
		return slices.ContainsFunc(rival.Hosts, func(host string) bool { return !slices.Contains(node.Hosts, host) })
	})
	guests, err := cs.Inventory.Guests(ctx, cs.Listing)
	if err != nil {
		return err, nil
	}
	guests = slices.DeleteFunc(guests, func(guest inventory.Guest) bool {
		return guest.ID == own || !slices.Contains(node.Hosts, guest.Host) ||
			slices.ContainsFunc(rivals, func(rival inventory.PlannedDevices) bool { return guest.IsMarkedAs(rival.Cluster, rival.Name) })
	})
	for _, device := range node.Devices {
		supply, counted := cs.supplyOf(device)
		demand, used := 0, 0
		for _, rival := range rivals {
			demand += count(rival.Devices, device)
		}
		for _, guest := range guests {
			used += count(guest.Devices, device)
		}
		if counted && demand > supply {
			return cs.shortage(desired, device, fmt.Sprintf("The nodes of this plan need at least %d, and there are %d on %s", demand, supply, HostNames(eligible))), nil
		} else if counted && demand+used > supply {
			taken = cs.shortage(desired, device, fmt.Sprintf("The nodes of this plan need %d, and other VMs have %d of the %d on %s", demand, used, supply, HostNames(eligible)))
		}
	}
	if taken == nil && !slices.ContainsFunc(eligible, func(c *Candidate) bool { return c.whyDevicesTaken(devicesOn(c.Host.Name, guests)) == "" }) {
		first := eligible[0]
		taken = cs.shortage(desired, node.Devices[0], "On "+first.Host.Name+", "+first.whyDevicesTaken(devicesOn(first.Host.Name, guests)))
	}
	return nil, taken
}

func (cs *Candidates) supplyOf(device proxmox.Device) (total int, counted bool) {
	for _, candidate := range cs.Eligible() {
		have, counted := candidate.supply[device]
		if !counted {
			return 0, false
		}
		total += have
	}
	return total, true
}

func (cs *Candidates) shortage(desired spec.Node, device proxmox.Device, figures string) error {
	attribute, fix := spec.MappingAttribute(device.Bus), "Give it to fewer VMs, or add devices to the mapping."
	if device.Bus == proxmox.PCI && device.Type == "" {
		fix += fmt.Sprintf(" Each takes a whole device. To share a mediated one, name a type, as in %q.", device.Mapping+",mdev=TYPE")
	}
	if desired.MappingIndex(device) < 0 {
		attribute, fix = "template", fix+" The nodes inherit it from their template, unless they set "+attribute+"."
	}
	return problem.At(attribute, "There is no "+device.String()+" left for "+desired.Name, "%s. %s", figures, fix)
}

func count(devices []proxmox.Device, device proxmox.Device) int {
	return len(slices.DeleteFunc(slices.Clone(devices), func(other proxmox.Device) bool { return other != device }))
}

func devicesOn(host string, guests []inventory.Guest) (devices []proxmox.Device) {
	for _, guest := range guests {
		if guest.Host == host {
			devices = append(devices, guest.Devices...)
		}
	}
	return devices
}
