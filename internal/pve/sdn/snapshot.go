package sdn

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// snapshot is the cluster's SDN at one moment.
type snapshot struct {
	objects []proxmox.SDNObject
	hosts   []proxmox.HostStatus
	// hasLock tells Proxmox 9, with its lock, rollback and fabrics, from 8.
	hasLock bool
}

func hasLock(ctx context.Context, api *proxmox.Client) (bool, error) {
	version, err := api.Version(ctx)
	return !strings.HasPrefix(version, "8."), err
}

func takeSnapshot(ctx context.Context, api *proxmox.Client) (*snapshot, error) {
	status, err := api.ClusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	s := &snapshot{hosts: status.Hosts}
	if s.objects, err = api.SDNObjects(ctx); err != nil {
		return nil, err
	}
	if s.hasLock, err = hasLock(ctx, api); err != nil || !s.hasLock {
		return s, err
	}
	fabrics, err := api.SDNFabrics(ctx)
	if err != nil {
		return nil, err
	}
	filters, err := api.SDNFilters(ctx)
	s.objects = slices.Concat(s.objects, fabrics, filters)
	return s, err
}

// find returns an object without settings if there is none.
func (s *snapshot) find(kind proxmox.SDNKind, id string) proxmox.SDNObject {
	for _, o := range s.objects {
		if o.Kind == kind && o.ID == id {
			return o
		}
	}
	return proxmox.SDNObject{Kind: kind, ID: id}
}

func (s *snapshot) hostNames() (names []string) {
	for _, host := range s.hosts {
		names = append(names, host.Name)
	}
	return names
}

func (s *snapshot) peers() (addresses []string) {
	for _, host := range s.hosts {
		if host.IP != "" {
			addresses = append(addresses, host.IP)
		}
	}
	return slices.Sorted(slices.Values(addresses))
}

// markedSubnet returns the subnet id in the mark of the VNet of that name, or "" if it is not ours.
func (s *snapshot) markedSubnet(name string) string {
	vnet := s.find(proxmox.SDNVNet, name)
	for _, settings := range []proxmox.Settings{vnet.Running, vnet.Staged} {
		if cidr := markField(settings["alias"], "cidr"); cidr != "" && settings["zone"] == name {
			return proxmox.SDNSubnetID(name, cidr)
		}
	}
	return ""
}

// owns reports whether an object is part of our network of that name.
func (s *snapshot) owns(name string, o proxmox.SDNObject) bool {
	subnet := s.markedSubnet(name)
	switch o.Kind {
	case proxmox.SDNZone:
		return o.ID == name && (subnet != "" || strings.EqualFold(o.Latest()["mac"], zoneMAC(name)))
	case proxmox.SDNVNet:
		return o.ID == name && subnet != ""
	case proxmox.SDNSubnet:
		return o.VNet == name && o.ID == subnet
	default:
		return false
	}
}

// applied returns what is applied of our network, or nil. A part that is missing leaves zero values.
func (s *snapshot) applied(name string) *Network {
	zone := s.find(proxmox.SDNZone, name)
	if zone.Running == nil || !s.owns(name, zone) {
		return nil
	}
	z := zone.Running
	n := &Network{
		Name: name, Controller: z["controller"], ASN: parseNumber(s.find(proxmox.SDNController, z["controller"]).Running["asn"]),
		VRFTag: parseNumber(z["vrf-vxlan"]), MTU: parseNumber(z["mtu"]), Hosts: parseList(z["nodes"]), EveryHost: z["nodes"] == "",
		ExitHosts: parseList(z["exitnodes"]), PrimaryExitHost: z["exitnodes-primary"],
	}
	if n.EveryHost {
		n.Hosts = s.hostNames()
	}
	if id := s.markedSubnet(name); id != "" {
		subnet := s.find(proxmox.SDNSubnet, id).Running
		vnet := s.find(proxmox.SDNVNet, name).Running
		n.Tag = parseNumber(vnet["tag"])
		if parseNumber(markField(vnet["alias"], "mtu")) != n.MTU {
			n.MTU = 0 // The zone was edited by hand, and nodes go by the mark.
		}
		n.CIDR, _ = netip.ParsePrefix(proxmox.SDNSubnetCIDR(id))
		n.Gateway, n.SNAT = subnet["gateway"], proxmox.Enabled(subnet["snat"])
	}
	return n
}

// checkOwner refuses a zone or VNet of that name that does not bear our mark.
func (s *snapshot) checkOwner(name string) error {
	for _, kind := range []proxmox.SDNKind{proxmox.SDNZone, proxmox.SDNVNet} {
		if o := s.find(kind, name); o.Latest() != nil && !s.owns(name, o) {
			return problem.At("name", "The SDN "+o.String()+" is someone else's",
				"It lacks this provider's mark, so it is left alone. Choose another name, or use the VNet as a node's bridge without managing it. "+
					"If the VNet's alias was edited by hand, set it back to %q and apply SDN.", mark+"cidr=CIDR mtu=MTU")
		}
	}
	return nil
}

// checkEmpty refuses to delete a zone or VNet that holds someone else's objects.
func (s *snapshot) checkEmpty(name string) error {
	var errs []error
	for _, o := range s.objects {
		inside := o.Kind == proxmox.SDNVNet && o.Latest()["zone"] == name || o.Kind == proxmox.SDNSubnet && o.VNet == name
		if inside && !s.owns(name, o) {
			errs = append(errs, problem.New("The network "+name+" holds someone else's "+o.String(), "Delete that and apply SDN first. %s", howToKeep))
		}
	}
	return errors.Join(errs...)
}
