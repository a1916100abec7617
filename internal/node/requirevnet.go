package node

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"slices"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
)

// requireVNets checks a new node's NICs against the managed VNets that they are on.
func (s *Service) requireVNets(ctx context.Context, v *survey, spec Spec, unknown Unknown) error {
	var errs []error
	judged := map[int]bool{}
	for _, here := range v.open() {
		for i, name := range here.bridges(spec) {
			network, managed := s.managedVNet(ctx, here.host.Name, name)
			if !managed || judged[i] {
				continue
			}
			judged[i] = true
			if spec.Networks == nil {
				return problem.At("networks", "The network "+name+" has no DHCP",
					"The template's NIC is on it. Set networks, with a static address for %s.", spec.Name)
			}
			errs = append(errs, network.checkAddress(spec, i, name), network.checkCard(spec, i, name), checkResolver(spec, i, name, unknown))
			if nic := here.template.settings.NIC(i); nic.MAC() != "" && nic.Properties.Get("virtio") == "" {
				problem.Warn(ctx, problem.At("template", spec.Name+" will not learn the MTU of "+name,
					"Only a VirtIO card tells the guest, and net%d of template %d is another model, so large packets may be lost. Give the template a VirtIO card.",
					i, here.template.ID))
			}
		}
	}
	return errors.Join(errs...)
}

func (v vnet) checkAddress(spec Spec, index int, name string) error {
	attribute, text := networkAttribute(index, "address"), spec.Networks[index].Address
	if text == addressing.DHCP {
		subnet := "its subnet"
		if v.cidr.IsValid() {
			subnet = v.cidr.String()
		}
		return problem.At(attribute, "The network "+name+" has no DHCP", "Give %s a static address in %s, and the network's gateway.", spec.Name, subnet)
	}
	address, err := netip.ParsePrefix(text)
	if err != nil || !v.cidr.IsValid() { // The NIC has no address, or the subnet is not known until apply.
		return nil
	}
	subnet, ip := v.cidr.Masked(), address.Addr()
	switch {
	case !subnet.Contains(ip):
		return problem.At(attribute, ip.String()+" is outside the network "+name, "Nothing would route to it. Give %s an address in %s.", spec.Name, subnet)
	case address.Bits() != subnet.Bits():
		return problem.At(attribute, "The prefix length is not that of the network "+name, "Its subnet is %s. Write %s/%d.", subnet, ip, subnet.Bits())
	case ip == subnet.Addr().Next():
		return problem.At(attribute, ip.String()+" is the gateway of the network "+name, "Give %s another address in %s.", spec.Name, subnet)
	}
	return nil
}

// checkCard refuses what Proxmox takes, and then fails to start the VM with.
func (v vnet) checkCard(spec Spec, index int, name string) error {
	switch n := spec.Networks[index]; {
	case n.VLAN != 0:
		return problem.At(networkAttribute(index, "vlan"), "The network "+name+" has no VLANs", "Proxmox starts no VM with a tag on an EVPN VNet. Remove vlan.")
	case v.mtu != 0 && n.MTU > v.mtu:
		return problem.At(networkAttribute(index, "mtu"), "The MTU of "+spec.Name+" is above that of "+name,
			"Proxmox starts no VM with %d on a network with %d. Remove mtu, and the NIC follows the network.", n.MTU, v.mtu)
	}
	return nil
}

// checkResolver leaves alone a node that only has a side NIC on the VNet, or that sets up its own network, as Talos does.
func checkResolver(spec Spec, index int, name string, unknown Unknown) error {
	n := spec.Networks[index]
	primary := addressing.Static(n.Address) != "" && (index == 0 || n.Gateway != "")
	if !primary || unknown["dns"] || spec.DNS != nil && len(spec.DNS.Servers) > 0 || spec.CloudInit.NetworkData.Text != "" {
		return nil
	}
	return problem.At("dns", spec.Name+" needs dns on the network "+name,
		"No DHCP names a resolver there, and the host's own is often out of reach from inside the zone. Set dns.servers.")
}

// checkVNetChange refuses an edit of the node that its VNet rules out, and warns of a change of the VNet that strands it.
func (s *Service) checkVNetChange(ctx context.Context, before Node, spec Spec, unknown Unknown) error {
	if unknown["networks"] {
		return nil
	}
	var errs []error
	cardsEdited, dnsEdited := !slices.Equal(before.Record.Applied.Networks, spec.Networks), !reflect.DeepEqual(before.Spec.DNS, spec.DNS)
	for i, n := range spec.Networks {
		network, managed := s.planned.vnet(n.Bridge)
		if (cardsEdited || dnsEdited) && !before.Record.Imported {
			network, managed = s.managedVNet(ctx, before.Host, n.Bridge)
		}
		if !managed {
			continue
		}
		if err := network.checkCard(spec, i, n.Bridge); cardsEdited && !before.Record.Imported {
			errs = append(errs, err)
		} else {
			errs = append(errs, warnInstead(ctx, err))
		}
		if dnsEdited && !before.Record.Imported {
			errs = append(errs, checkResolver(spec, i, n.Bridge, unknown))
		}
		if !network.reaches(before.Host) {
			problem.Warn(ctx, problem.At(networkAttribute(i, "bridge"), spec.Name+" is on a host outside the network "+n.Bridge,
				"VM %d has no network on %s. Migrate it to one of %s, or keep the host in the network's hosts.", before.ID, before.Host, problem.Choices(network.hosts)))
		}
	}
	return errors.Join(errs...)
}
