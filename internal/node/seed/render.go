package seed

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/vm"
)

// seedFor returns the seed of a VM with these settings. As on Proxmox's own drive, what
// the spec leaves unset comes from the template, and DNS at last from the host.
func (s *Service) seedFor(ctx context.Context, desired spec.Node, at proxmox.VM, have proxmox.Settings) (cloudinit.Seed, error) {
	region, err := s.region(ctx)
	if err != nil {
		return cloudinit.Seed{}, err
	}
	seed := desired.SeedOn(have)
	seed.KubernetesVersion = desired.Bootstrap.Version
	seed.InstanceID, seed.ProviderID = have.UUID(), addons.ProviderID(region, at.ID)
	seed.Region, seed.Zone, seed.InstanceType = region, at.Host, spec.InstanceType(have)
	for _, nic := range have.NICs() {
		n := spec.FoundNetwork(nic)
		if n.MTU == spec.BridgeMTU { // The NIC itself tells the guest.
			n.MTU = 0
		}
		seed.NICs = append(seed.NICs, cloudinit.NIC{
			MAC: n.MAC, MTU: n.MTU, Address: n.Address, Gateway: n.Gateway, IPv6Address: n.IPv6Address, IPv6Gateway: n.IPv6Gateway,
			NoDefaultRoute: nic.Index < len(desired.Networks) && desired.Networks[nic.Index].NoDefaultRoute,
		})
	}
	if len(seed.NICs) > 0 {
		seed.PrimaryMAC, seed.PrimaryAddress = strings.ToLower(seed.NICs[0].MAC), addressing.Static(seed.NICs[0].Address)
	}
	leased := len(seed.NICs) > 0 && seed.NICs[0].Address == addressing.DHCP
	if seed.DNSServers == nil && len(seed.NetworkData) == 0 && desired.AddressIsStatic() && !leased {
		s.useHostResolver(ctx, &seed, at.Host)
	}
	return seed, nil
}

func (s *Service) useHostResolver(ctx context.Context, seed *cloudinit.Seed, host string) {
	resolver, err := s.resolvers.Get(ctx, host, func() (proxmox.Resolver, error) { return s.inventory.API.Resolver(ctx, host) })
	if err != nil {
		problem.Warn(ctx, problem.At("dns", seed.Hostname+" has no DNS server",
			"Its address is static, and the resolver of %s could not be read (%w). Set dns.servers.", host, err))
		return
	}
	seed.DNSServers = append(seed.DNSServers, resolver.Servers...)
	if seed.DNSSearch == nil {
		seed.DNSSearch = slices.Concat(resolver.Search)
	}
}

// templatePassword returns the hash of the template's cipassword. Where Proxmox hides that, the VM's
// own copy from its clone stands in.
func (s *Service) templatePassword(ctx context.Context, template inventory.Template, m *vm.Machine) (string, error) {
	if template.Settings["cipassword"] == "" {
		return "", nil
	}
	read := func(at proxmox.VM) (string, error) {
		hash, err := s.inventory.API.PasswordHash(ctx, at)
		if proxmox.IsForbidden(err) {
			return "", nil
		}
		return hash, err
	}
	hash, err := s.passwords.Get(ctx, template.VM, func() (string, error) { return read(template.VM) })
	if hash == "" && m.Config.Next["cipassword"] != "" {
		hash, err = read(m.At)
	}
	if hash == "" && err == nil {
		problem.Warn(ctx, problem.At("template", "The template's password cannot be read",
			"The node does not get it. Grant VM.Config.Cloudinit on /vms/%d, or set a password in the user data.", template.ID))
	}
	return hash, err
}
