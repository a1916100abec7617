package seed

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/node/spec"
)

// render makes the NoCloud files for a VM with these settings. As on Proxmox's own drive, what
// the spec leaves unset comes from the template, and DNS at last from the host.
func (s *Service) render(ctx context.Context, desired spec.Node, at proxmox.VM, have proxmox.Settings, initialises bool) (cloudinit.Files, error) {
	region, err := s.region(ctx)
	if err != nil {
		return cloudinit.Files{}, err
	}
	seed := desired.Seed()
	seed.ClusterInit, seed.KubernetesVersion = initialises, desired.Bootstrap.Version
	seed.InstanceID, seed.ProviderID = have.UUID(), addons.ProviderID(region, at.ID)
	seed.Region, seed.Zone, seed.InstanceType = region, at.Host, spec.InstanceType(have)
	if len(seed.UserData) == 0 && desired.CloudInit.UserDataVolume == "" {
		seed.Username = cmp.Or(seed.Username, have["ciuser"])
		if keys, err := url.PathUnescape(have["sshkeys"]); len(seed.SSHKeys) == 0 && err == nil && keys != "" {
			seed.SSHKeys, _ = cloudinit.ParseSSHKeys(keys) // Proxmox has checked them.
		}
	}
	for _, nic := range have.NICs() {
		n := spec.FoundNetwork(nic)
		if n.MTU == spec.BridgeMTU { // The NIC itself tells the guest.
			n.MTU = 0
		}
		seed.NICs = append(seed.NICs, cloudinit.NIC{
			MAC: n.MAC, MTU: n.MTU, Address: n.Address, Gateway: n.Gateway, IPv6Address: n.IPv6Address, IPv6Gateway: n.IPv6Gateway,
		})
	}
	if seed.NodeName = desired.KubernetesName(); len(seed.NICs) > 0 {
		seed.PrimaryMAC, seed.PrimaryAddress = strings.ToLower(seed.NICs[0].MAC), addressing.Static(seed.NICs[0].Address)
	}
	if desired.DNS == nil {
		seed.DNSServers, seed.DNSSearch = strings.Fields(have["nameserver"]), strings.Fields(have["searchdomain"])
	}
	if len(seed.DNSServers) == 0 && len(seed.NetworkData) == 0 && desired.AddressIsStatic() {
		s.useHostResolver(ctx, &seed, at.Host)
	}
	return seed.Render()
}

func (s *Service) useHostResolver(ctx context.Context, seed *cloudinit.Seed, host string) {
	resolver, err := s.resolvers.Get(ctx, host, func() (proxmox.Resolver, error) { return s.inventory.API.Resolver(ctx, host) })
	if err != nil {
		problem.Warn(ctx, problem.At("dns", seed.Hostname+" has no DNS server",
			"Its address is static, and the resolver of %s could not be read (%w). Set dns.servers.", host, err))
		return
	}
	seed.DNSServers = resolver.Servers
	if len(seed.DNSSearch) == 0 {
		seed.DNSSearch = resolver.Search
	}
}
