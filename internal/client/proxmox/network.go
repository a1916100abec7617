package proxmox

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Interface is an entry of a host's network configuration, or a VNet, whose comment is its alias as last applied.
type Interface struct {
	IsVNet, IsOVS, Active bool
	Comment               string
	// MTU is 0 when none is configured. A bridge then has that of its ports.
	MTU   int
	Ports []string
	// VLANs lists the tags that a VLAN-aware bridge lets through its ports, as in "2-99 200".
	VLANAware bool
	VLANs     string
	// RefusesTags tells that a VNet is not VLAN-aware, which only Proxmox 9 shows here.
	RefusesTags bool
	Addresses   []string
}

// Bridge is an interface that a NIC can be attached to.
type Bridge = Interface

// Bridges returns those of a host that the caller may use. It lists a VNet
// on exactly the hosts of its zone, whether or not it came up there.
func (c *Client) Bridges(ctx context.Context, host string) (map[string]Bridge, error) {
	return c.interfaces(ctx, host, url.Values{"type": {"any_bridge"}})
}

// Interfaces returns a host's network configuration, less VNets and the bridges that the caller may not see.
func (c *Client) Interfaces(ctx context.Context, host string) (map[string]Interface, error) {
	return c.interfaces(ctx, host, nil)
}

func (c *Client) interfaces(ctx context.Context, host string, filter url.Values) (map[string]Interface, error) {
	var rows []map[string]Text
	err := c.Get(ctx, Path("nodes", host, "network"), filter, &rows)
	found := make(map[string]Interface, len(rows))
	for _, values := range rows {
		row := settingsOf(values)
		found[row["iface"]] = Interface{
			IsVNet: row["type"] == "vnet", IsOVS: row["type"] == "OVSBridge", Active: Enabled(row["active"]), Comment: row["comments"],
			MTU: number(cmp.Or(row["mtu"], row["ovs_mtu"]), 0), Ports: strings.Fields(row["bridge_ports"] + " " + row["ovs_ports"]),
			VLANAware: Enabled(row["bridge_vlan_aware"]), VLANs: row["bridge_vids"], RefusesTags: row["vlanaware"] == "0",
			Addresses: strings.Fields(row["address"] + " " + row["address6"]),
		}
	}
	return found, err
}

// EthernetMTU is that of an interface for which none is configured.
const EthernetMTU = 1500

// EffectiveMTU follows the kernel, which gives a bridge without an MTU of its own the least of its ports'. Only
// then does it ask for the host's interfaces. It is 0 if that fails.
func (i Interface) EffectiveMTU(ofHost func() (map[string]Interface, error)) int {
	if i.MTU != 0 || len(i.Ports) == 0 {
		return cmp.Or(i.MTU, EthernetMTU)
	}
	interfaces, err := ofHost()
	if err != nil {
		return 0
	}
	var mtus []int
	for _, port := range i.Ports {
		parent, _, _ := strings.Cut(port, ".") // A VLAN interface has its parent's.
		mtus = append(mtus, cmp.Or(interfaces[port].MTU, interfaces[parent].MTU, EthernetMTU))
	}
	return slices.Min(mtus)
}

// CarriesVLAN tells whether a VLAN-aware bridge lets a tag through. Tag 1 leaves its ports untagged.
func (i Interface) CarriesVLAN(tag int) bool {
	spans := strings.FieldsFunc(i.VLANs, func(r rune) bool { return r == ' ' || r == ',' || r == ';' })
	return tag == 1 || len(spans) == 0 || slices.ContainsFunc(spans, func(span string) bool {
		first, last, _ := strings.Cut(span, "-")
		return number(first, 0) <= tag && tag <= number(cmp.Or(last, first), 0)
	})
}

// HostAddresses returns the addresses of a host's Interfaces.
func (c *Client) HostAddresses(ctx context.Context, host string) (addresses []string, err error) {
	interfaces, err := c.Interfaces(ctx, host)
	for _, name := range slices.Sorted(maps.Keys(interfaces)) {
		addresses = append(addresses, interfaces[name].Addresses...)
	}
	return addresses, err
}

// SDNObjectsOf returns the zones or the VNets that the caller may audit, by id.
func (c *Client) SDNObjectsOf(ctx context.Context, kind SDNKind) (map[string]SDNObject, error) {
	var rows []sdnRow
	err := c.Get(ctx, SDNObject{Kind: kind}.collection(), url.Values{"pending": {"1"}}, &rows)
	objects := make(map[string]SDNObject, len(rows))
	for _, row := range rows {
		o := row.object(kind, "")
		objects[o.ID] = o
	}
	return objects, err
}

// Resolver is a host's own DNS setting, which Proxmox hands to guests that have none.
type Resolver struct{ Servers, Search []string }

// Resolver reads a host's resolv.conf.
func (c *Client) Resolver(ctx context.Context, host string) (Resolver, error) {
	var reply struct{ DNS1, DNS2, DNS3, Search string }
	err := c.Get(ctx, Path("nodes", host, "dns"), nil, &reply)
	empty := func(s string) bool { return s == "" }
	return Resolver{
		Servers: slices.DeleteFunc([]string{reply.DNS1, reply.DNS2, reply.DNS3}, empty),
		Search:  slices.DeleteFunc([]string{reply.Search}, empty),
	}, err
}

// MayBeVNet goes by the name alone, which spares the guests on plain bridges any request.
func MayBeVNet(bridge string) bool { return bridge != "" && !strings.HasPrefix(bridge, "vmbr") }
