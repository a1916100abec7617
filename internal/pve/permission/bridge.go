package permission

import (
	"context"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

const (
	allZones = "/sdn/zones"
	// localZone is where Proxmox files the hosts' own bridges.
	localZone = "localnetwork"
)

// OnBridge puts the job on a bridge or a VNet, or on one of its VLANs. The check finds its zone.
func (j Job) OnBridge(name string, vlan int) Need {
	need := Need{Job: j, bridge: name}
	if vlan != 0 {
		need.bridge += "/" + strconv.Itoa(vlan)
	}
	return need
}

// ExpectVNet notes the zone of a VNet that this plan makes.
func (c *Checker) ExpectVNet(name, zone string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.zones[name] = zone
}

// resolveBridge gives a need on a bridge its path. While the zone is hidden, the need is to see it.
func (c *Checker) resolveBridge(ctx context.Context, need Need) (Need, error) {
	name, _, _ := strings.Cut(need.bridge, "/")
	on := func(zone string) string { return allZones + "/" + zone + "/" + need.bridge }
	if !proxmox.MayBeVNet(name) {
		return need.On(on(localZone)), nil
	}
	if c.zones[name] == "" && c.acl.held(allZones+"/*").Has("SDN.Use") {
		return need.On(allZones + "/*"), nil
	}
	zone, err := c.findZone(ctx, name)
	switch {
	case err != nil:
		return need, err
	case zone == hiddenZone && c.usableInSomeZone(need.bridge):
		return Need{}, nil
	case zone != "" && zone != hiddenZone:
		return need.On(on(zone)), nil
	case c.acl.held(allZones + "/*").Has("SDN.Audit"):
		return Need{}, nil // There is no such bridge, which no grant mends.
	}
	return FindZone.On(allZones + "/*"), nil
}

// hiddenZone is that of a VNet that the credentials may use, in whole or in part, and may not audit.
const hiddenZone = "(hidden)"

// findZone returns "" for a bridge that the credentials cannot see.
func (c *Checker) findZone(ctx context.Context, name string) (string, error) {
	if zone, ok := c.zones[name]; ok {
		return zone, nil
	}
	zones, err := c.api.VNetZones(ctx)
	zone := zones[name]
	if err == nil && zone == "" {
		zone, err = c.zoneByHosts(ctx, name)
	}
	if err == nil && zone != "" {
		c.zones[name] = zone
	}
	return zone, err
}

func (c *Checker) zoneByHosts(ctx context.Context, name string) (string, error) {
	listing, err := c.api.Listing(ctx)
	if err != nil {
		return "", err
	}
	for _, host := range listing.Hosts {
		if !host.Online {
			continue
		}
		bridges, _ := c.api.Bridges(ctx, host.Name) // Another host may answer.
		if bridge, listed := bridges[name]; bridge.IsVNet {
			return hiddenZone, nil
		} else if listed {
			return localZone, nil
		}
	}
	return "", nil
}

func (c *Checker) usableInSomeZone(bridge string) bool {
	for path := range c.acl.listed {
		below, inSDN := strings.CutPrefix(path, allZones+"/")
		zone, _, _ := strings.Cut(below, "/")
		if inSDN && zone != localZone && c.acl.held(allZones+"/"+zone+"/"+bridge).Has("SDN.Use") {
			return true
		}
	}
	return false
}
