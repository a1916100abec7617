package proxmox

import (
	"context"
	"net/url"
	"slices"
)

// Bridges returns the bridges and VNets of a host that the caller may use, and for each whether it is a VNet.
func (c *Client) Bridges(ctx context.Context, host string) (map[string]bool, error) {
	var rows []struct{ Iface, Type string }
	err := c.Get(ctx, Path("nodes", host, "network"), url.Values{"type": {"any_bridge"}}, &rows)
	isVNet := make(map[string]bool, len(rows))
	for _, row := range rows {
		isVNet[row.Iface] = row.Type == "vnet"
	}
	return isVNet, err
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
