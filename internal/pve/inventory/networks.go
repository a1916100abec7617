package inventory

import (
	"context"
	"strconv"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// Interfaces returns a host's network configuration.
func (inv *Inventory) Interfaces(ctx context.Context, host string) (map[string]proxmox.Interface, error) {
	return inv.interfaces.Get(ctx, host, func() (map[string]proxmox.Interface, error) { return inv.API.Interfaces(ctx, host) })
}

// SiteVNet is any VNet as it was last applied, so far as the credentials may audit it and its zone.
type SiteVNet struct {
	// Zone is empty if the VNet is out of sight, and ZoneType if the zone is.
	Zone, ZoneType string
	// State is new, changed or deleted while a change waits to be applied.
	State               string
	Tag                 int
	VLANAware, Isolated bool
	// MTU is 0 when the zone sets none. Uplink is the bridge of a VLAN or QinQ zone.
	MTU    int
	Uplink string
}

// IsTunnel tells whether the VNet's frames travel in VXLAN.
func (v SiteVNet) IsTunnel() bool { return v.ZoneType == "vxlan" || v.ZoneType == "evpn" }

// SiteVNet looks a VNet up by name. What cannot be read is zero, and is left for Proxmox to check.
func (inv *Inventory) SiteVNet(ctx context.Context, name string) SiteVNet {
	find := func(kind proxmox.SDNKind, id string) proxmox.SDNObject {
		objects, _ := inv.sdnObjects.Get(ctx, kind, func() (map[string]proxmox.SDNObject, error) { return inv.API.SDNObjectsOf(ctx, kind) })
		return objects[id]
	}
	vnet := find(proxmox.SDNVNet, name)
	v := SiteVNet{
		Zone: vnet.Running["zone"], State: vnet.State,
		VLANAware: proxmox.Enabled(vnet.Running["vlanaware"]), Isolated: proxmox.Enabled(vnet.Running["isolate-ports"]),
	}
	if v.Zone != "" {
		zone := find(proxmox.SDNZone, v.Zone).Running
		v.ZoneType, v.Uplink = zone["type"], zone["bridge"]
		v.MTU, _ = strconv.Atoi(zone["mtu"])
		v.Tag, _ = strconv.Atoi(vnet.Running["tag"])
	}
	return v
}

// SiteVNetOn is SiteVNet for a bridge that a host lists as a VNet, which spares other bridges the requests.
func (inv *Inventory) SiteVNetOn(ctx context.Context, host, name string) SiteVNet {
	if bridges, _ := inv.Bridges(ctx, host, time.Time{}); !bridges[name].IsVNet {
		return SiteVNet{}
	}
	return inv.SiteVNet(ctx, name)
}

// VNetState is available, pending or error, with Proxmox's reason. It is zero if it cannot be read.
type VNetState struct{ Status, Reason string }

// VNetState tells whether a VNet has come up on a host.
func (inv *Inventory) VNetState(ctx context.Context, host, zone, name string) VNetState {
	state, _ := inv.vnetStates.Get(ctx, [2]string{host, name}, func() (s VNetState, _ error) {
		s.Status, s.Reason, _ = inv.API.SDNBridgeStatus(ctx, host, zone, name)
		return s, nil
	})
	return state
}

// FirewallNames returns the IP sets and aliases of the datacenter, and a VM's own unless it is zero.
func (inv *Inventory) FirewallNames(ctx context.Context, vm proxmox.VM) ([]proxmox.FirewallName, error) {
	return inv.firewallNames.Get(ctx, vm.ID, func() ([]proxmox.FirewallName, error) { return inv.API.FirewallNames(ctx, vm) })
}
