package sdn

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// resolve fills in the defaults and checks the result. replaced names a network that is destroyed first.
func (s *snapshot) resolve(n Network, replaced string) (Network, error) {
	if err := s.checkOwner(n.Name); err != nil {
		return n, err
	}
	var now Network
	if found := s.applied(n.Name); found != nil {
		now = *found
	}
	vrfTag, tag := derivedTags(n.Name)
	n.VRFTag, n.Tag = cmp.Or(n.VRFTag, now.VRFTag, vrfTag), cmp.Or(n.Tag, now.Tag, tag)
	n.MTU, n.Gateway = cmp.Or(n.MTU, DefaultMTU), Gateway(n.CIDR)
	n.Controller = cmp.Or(n.Controller, now.Controller, s.evpnController(), defaultController)
	n.ASN = cmp.Or(n.ASN, parseNumber(s.find(proxmox.SDNController, n.Controller).Latest()["asn"]), defaultASN)
	if n.Hosts == nil {
		n.Hosts = s.hostNames()
	}
	if n.ExitHosts == nil {
		n.ExitHosts = n.Hosts
	}
	// With SNAT, replies must come back through the host that holds the connection.
	if n.PrimaryExitHost == "" && n.SNAT && len(n.ExitHosts) > 0 {
		n.PrimaryExitHost = n.ExitHosts[0]
		if slices.Contains(n.ExitHosts, now.PrimaryExitHost) {
			n.PrimaryExitHost = now.PrimaryExitHost
		}
	}
	err := errors.Join(s.checkController(n), s.checkHosts(n))
	// What others add later must not block a network that already runs.
	if n.VRFTag != now.VRFTag || n.Tag != now.Tag {
		err = errors.Join(err, s.checkTags(n, replaced))
	}
	if n.CIDR != now.CIDR {
		err = errors.Join(err, s.checkRange(n, replaced))
	}
	return n, err
}

func (s *snapshot) evpnController() string {
	for _, o := range s.objects {
		if o.Kind == proxmox.SDNController && o.Latest()["type"] == "evpn" {
			return o.ID
		}
	}
	return ""
}

func (s *snapshot) checkController(n Network) error {
	found := s.find(proxmox.SDNController, n.Controller)
	settings := found.Running
	if settings == nil {
		settings = found.Staged
	}
	switch other := s.evpnController(); {
	case settings == nil && other != "":
		return problem.At("controller", "The cluster already has the EVPN controller "+other, "Proxmox allows only one. Leave controller unset, or set it to %q.", other)
	case settings == nil:
	case settings["type"] != "evpn":
		return problem.At("controller", "The controller "+n.Controller+" is not for EVPN", "Its type is %s. Set controller to another name.", settings["type"])
	case parseNumber(settings["asn"]) != n.ASN && parseNumber(found.Staged["asn"]) != n.ASN:
		return problem.At("asn", "The EVPN controller "+n.Controller+" has another ASN",
			"It is shared and never changed. Leave asn unset, or set it to %s.", settings["asn"])
	}
	return nil
}

func (s *snapshot) checkHosts(n Network) error {
	for _, host := range n.Hosts {
		if !slices.Contains(s.hostNames(), host) {
			return problem.At("hosts", "The cluster has no such host", "%.70q is not one of %s. Correct or remove it.", host, strings.Join(s.hostNames(), ", "))
		}
	}
	for _, host := range n.ExitHosts {
		if !slices.Contains(n.Hosts, host) {
			return problem.At("exit_hosts", "An exit host is outside the network "+n.Name, "%.70q is not one of its hosts. Choose from %s.", host, strings.Join(n.Hosts, ", "))
		}
	}
	switch {
	case n.SNAT && len(n.ExitHosts) == 0:
		return problem.At("exit_hosts", "SNAT needs an exit host", "Name at least one, or set snat = false for a network with no way out.")
	case n.PrimaryExitHost != "" && !slices.Contains(n.ExitHosts, n.PrimaryExitHost):
		return problem.At("primary_exit_host", "The primary exit host is no exit host", "Add %.70q to exit_hosts, or leave primary_exit_host unset.", n.PrimaryExitHost)
	}
	return nil
}

// checkTags goes further than Proxmox, which does not compare a zone's id with a VNet's.
func (s *snapshot) checkTags(n Network, replaced string) error {
	taken := map[int64]string{}
	for _, o := range s.objects {
		zoneType := s.find(proxmox.SDNZone, o.Latest()["zone"]).Latest()["type"]
		switch {
		case s.owns(n.Name, o) || s.owns(replaced, o):
		case o.Kind == proxmox.SDNZone:
			taken[parseNumber(o.Latest()["vrf-vxlan"])] = o.String()
		case o.Kind == proxmox.SDNVNet && (zoneType == "evpn" || zoneType == "vxlan"):
			taken[parseNumber(o.Latest()["tag"])] = o.String()
		}
	}
	check := func(attribute string, id int64) error {
		if taken[id] == "" {
			return nil
		}
		return problem.At(attribute, "The VXLAN id "+decimal(id)+" is taken", "It is that of the %s. Set %s to a free id from 1 to %d.", taken[id], attribute, MaxTag)
	}
	err := check("vrf_tag", n.VRFTag)
	taken[n.VRFTag] = "network's own vrf_tag"
	return errors.Join(err, check("tag", n.Tag))
}

// checkRange refuses an overlap even with another zone, since exit hosts route all in one table.
func (s *snapshot) checkRange(n Network, replaced string) error {
	for _, o := range s.objects {
		if o.Kind != proxmox.SDNSubnet || s.owns(n.Name, o) || s.owns(replaced, o) {
			continue
		}
		if other, err := netip.ParsePrefix(proxmox.SDNSubnetCIDR(o.ID)); err == nil && other.Overlaps(n.CIDR) {
			return problem.At("cidr", "The network "+n.Name+" overlaps another", "%s overlaps %s of the VNet %s. Choose a free range.", n.CIDR, other, o.VNet)
		}
	}
	for _, host := range s.hosts {
		if address, err := netip.ParseAddr(host.IP); err == nil && n.CIDR.Contains(address) {
			return problem.At("cidr", "The network "+n.Name+" overlaps the hosts' own", "%s holds %s, the address of %s. Choose a free range.", n.CIDR, address, host.Name)
		}
	}
	return nil
}

// warnOfPeers names the hosts that the controller leaves out. One that uses a fabric lists none.
func (s *snapshot) warnOfPeers(ctx context.Context, n Network) {
	peers := parseList(s.find(proxmox.SDNController, n.Controller).Latest()["peers"])
	var missing []string
	for _, host := range s.hosts {
		if len(peers) > 0 && host.IP != "" && slices.Contains(n.Hosts, host.Name) && !slices.Contains(peers, host.IP) {
			missing = append(missing, host.Name+" ("+host.IP+")")
		}
	}
	if len(missing) > 0 {
		problem.Warn(ctx, problem.At("controller", "Hosts are missing from the peers of the EVPN controller "+n.Controller,
			"Its peers are %s, without %s. Unless they peer by another address or through a route reflector, their guests reach no other host. "+
				"The controller is shared and never changed here: add them under Datacenter > SDN > Options, and apply SDN.",
			strings.Join(peers, ", "), strings.Join(missing, ", ")))
	}
}
