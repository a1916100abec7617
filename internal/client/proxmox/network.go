package proxmox

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// Bridge is a bridge or a VNet of a host. A VNet's comment is its alias, as last applied.
type Bridge struct {
	IsVNet  bool
	Comment string
}

// Bridges returns those of a host that the caller may use. It lists a VNet
// on exactly the hosts of its zone, whether or not it came up there.
func (c *Client) Bridges(ctx context.Context, host string) (map[string]Bridge, error) {
	var rows []struct{ Iface, Type, Comments string }
	err := c.Get(ctx, Path("nodes", host, "network"), url.Values{"type": {"any_bridge"}}, &rows)
	bridges := make(map[string]Bridge, len(rows))
	for _, row := range rows {
		bridges[row.Iface] = Bridge{row.Type == "vnet", row.Comments}
	}
	return bridges, err
}

// HostAddresses returns the addresses in a host's network configuration, less those of bridges that the caller may not see.
func (c *Client) HostAddresses(ctx context.Context, host string) (addresses []string, err error) {
	var rows []struct{ Address, Address6 string }
	err = c.Get(ctx, Path("nodes", host, "network"), nil, &rows)
	for _, row := range rows {
		addresses = append(addresses, row.Address, row.Address6)
	}
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" }), err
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
