package inventory

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/client/proxmox"
)

// devices has what a run knows of the hosts' mapped devices.
type devices struct {
	mappings  cache.Answers[proxmox.Bus, map[string]proxmox.Mapping]
	instances cache.Answers[[2]string, map[string]int]

	mu      sync.Mutex
	planned map[string]PlannedDevices
}

// Mappings returns the datacenter's resource mappings by name.
func (inv *Inventory) Mappings(ctx context.Context, bus proxmox.Bus) (map[string]proxmox.Mapping, error) {
	return inv.devices.mappings.Get(ctx, bus, func() (map[string]proxmox.Mapping, error) { return inv.API.Mappings(ctx, bus) })
}

// Instances returns how many instances of each mediated type a mapping has on a host: those that are free, and
// those of the running VMs that the credentials can see. It is nil if they may not ask.
func (inv *Inventory) Instances(ctx context.Context, host, name string, mapping proxmox.Mapping) (map[string]int, error) {
	return inv.devices.instances.Get(ctx, [2]string{host, name}, func() (map[string]int, error) {
		total := map[string]int{}
		for _, address := range mapping.Paths[host] {
			if strings.Contains(address, ";") { // Proxmox splits no device of several functions.
				continue
			}
			free, err := inv.API.FreeInstances(ctx, host, address)
			if proxmox.IsForbidden(err) {
				return nil, nil
			} else if err != nil {
				return nil, err
			}
			for kind, count := range free {
				total[kind] += count
			}
		}
		return total, inv.countRunningInstances(ctx, host, name, total)
	})
}

func (inv *Inventory) countRunningInstances(ctx context.Context, host, name string, total map[string]int) error {
	power, err := inv.HostPower(ctx, host, time.Now())
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(power)) {
		if !power[id].Running {
			continue
		}
		settings, err := inv.Config(ctx, proxmox.Guest{ID: id, Host: host})
		if err != nil && !IsUnreadable(err) {
			return err
		}
		for _, device := range settings.Devices() {
			if device.Mapping == name && device.Type != "" {
				total[device.Type]++
			}
		}
	}
	return nil
}

// PlannedDevices is a node that this plan gives mapped devices, with the hosts that it may be on.
type PlannedDevices struct {
	Cluster, Name string
	Hosts         []string
	Devices       []proxmox.Device
}

// ExpectDevices notes a node's devices, and returns those of all the nodes planned so far.
func (inv *Inventory) ExpectDevices(node PlannedDevices) []PlannedDevices {
	d := &inv.devices
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.planned == nil {
		d.planned = map[string]PlannedDevices{}
	}
	d.planned[node.Cluster+"/"+node.Name] = node
	return slices.Collect(maps.Values(d.planned))
}
