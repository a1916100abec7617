package node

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
)

// seed is the first boot's data as far as the configuration alone gives it.
func (s Spec) seed() cloudinit.Seed {
	c := s.CloudInit
	seed := cloudinit.Seed{
		InstanceID: "planned", Hostname: cmp.Or(s.Name, "planned"), Username: c.Username, SSHKeys: c.SSHKeys,
		UserData: []byte(c.UserData.Text), VendorData: []byte(c.VendorData.Text), NetworkData: []byte(c.NetworkData.Text),
	}
	if s.DNS != nil {
		seed.DNSServers, seed.DNSSearch = s.DNS.Servers, s.DNS.Search
	}
	return seed
}

// render makes the NoCloud files for a VM with these settings. As on Proxmox's own drive, what
// the spec leaves unset comes from the template, and DNS at last from the host.
func (s *Service) render(ctx context.Context, spec Spec, at proxmox.VM, have proxmox.Settings, initialises bool) (cloudinit.Files, error) {
	region, err := s.connections.Region(ctx)
	if err != nil {
		return cloudinit.Files{}, err
	}
	seed := spec.seed()
	seed.ClusterInit, seed.KubernetesVersion = initialises, spec.Bootstrap.Version
	seed.InstanceID, seed.ProviderID = have.UUID(), addons.ProviderID(region, at.ID)
	seed.Region, seed.Zone, seed.InstanceType = region, at.Host, instanceType(have)
	if len(seed.UserData) == 0 && spec.CloudInit.UserDataVolume == "" {
		seed.Username = cmp.Or(seed.Username, have["ciuser"])
		if keys, err := url.PathUnescape(have["sshkeys"]); len(seed.SSHKeys) == 0 && err == nil && keys != "" {
			seed.SSHKeys, _ = cloudinit.ParseSSHKeys(keys) // Proxmox has checked them.
		}
	}
	for _, nic := range have.NICs() {
		n := foundNetwork(nic)
		if n.MTU == 1 { // The bridge's, which the card tells the guest.
			n.MTU = 0
		}
		seed.NICs = append(seed.NICs, cloudinit.NIC{
			MAC: n.MAC, MTU: n.MTU, Address: n.Address, Gateway: n.Gateway, IPv6Address: n.IPv6Address, IPv6Gateway: n.IPv6Gateway,
		})
	}
	if seed.NodeName = spec.KubernetesName(); len(seed.NICs) > 0 {
		seed.PrimaryMAC, seed.PrimaryAddress = strings.ToLower(seed.NICs[0].MAC), addressing.Static(seed.NICs[0].Address)
	}
	if spec.DNS == nil {
		seed.DNSServers, seed.DNSSearch = strings.Fields(have["nameserver"]), strings.Fields(have["searchdomain"])
	}
	if len(seed.DNSServers) == 0 && len(seed.NetworkData) == 0 && spec.addressIsStatic() {
		s.borrowResolver(ctx, &seed, at.Host)
	}
	return seed.Render()
}

func (s *Service) borrowResolver(ctx context.Context, seed *cloudinit.Seed, host string) {
	resolver, err := s.resolvers.get(ctx, host, func() (proxmox.Resolver, error) { return s.api.Resolver(ctx, host) })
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

// proxmoxCloudInit is what Proxmox's own drive is generated from.
func (s Spec) proxmoxCloudInit(have proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	if s.DNS != nil {
		want["nameserver"], want["searchdomain"] = strings.Join(s.DNS.Servers, " "), strings.Join(s.DNS.Search, " ")
	}
	c := s.CloudInit
	if c.delivery() != ByProxmox {
		return want
	}
	if c.Username != "" {
		want["ciuser"] = c.Username
	}
	if len(c.SSHKeys) > 0 {
		// Proxmox wants the value itself percent-encoded, and refuses a plus for a space.
		want["sshkeys"] = strings.ReplaceAll(url.QueryEscape(strings.Join(c.SSHKeys, "\n")), "+", "%20")
	}
	// A user snippet replaces the generated user data, which carries the name and keys.
	if c.UserDataVolume != "" || c.Username != "" || len(c.SSHKeys) > 0 {
		want["cicustom"] = have.Properties("cicustom").With("user", c.UserDataVolume).String()
	}
	return want
}
