package sdn

import (
	"context"
	"errors"
	"fmt"
	"maps"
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

// checkPending refuses to go on while applying would commit anything but new parts of this network,
// and the very changes that are wanted, as a killed run leaves them.
func (s *snapshot) checkPending(n Network) error {
	return s.refusePending(n.Name, func(o proxmox.SDNObject) bool {
		if o.State == "new" {
			return s.owns(n.Name, o) || s.isOurController(n, o)
		}
		return o.State == "changed" && s.owns(n.Name, o) && n.wantsChange(o)
	})
}

// wantsChange reports whether all that is staged for a part is what the network calls for.
func (n Network) wantsChange(o proxmox.SDNObject) bool {
	parts := n.objects()
	at := slices.IndexFunc(parts, func(part proxmox.SDNObject) bool { return part.Kind == o.Kind && part.ID == o.ID })
	if at < 0 {
		return false
	}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(o.Running)), maps.Keys(o.Staged)) {
		if want, managed := parts[at].Staged[key]; o.Staged[key] != o.Running[key] && (!managed || o.Staged[key] != want) {
			return false
		}
	}
	return true
}

// isOurController reports whether a controller, which can bear no mark, is just what we would make.
func (s *snapshot) isOurController(n Network, o proxmox.SDNObject) bool {
	return o.Kind == proxmox.SDNController && o.ID == n.Controller && o.Staged["type"] == "evpn" &&
		parseNumber(o.Staged["asn"]) == n.ASN && slices.Equal(parseList(o.Staged["peers"]), s.peers())
}

func (s *snapshot) refusePending(name string, allowed func(proxmox.SDNObject) bool) error {
	if !slices.ContainsFunc(s.objects, func(o proxmox.SDNObject) bool { return o.State != "" && !allowed(o) }) {
		return nil
	}
	var lines []string
	for _, o := range s.objects {
		if o.State != "" && (o.State != "new" || !allowed(o)) {
			lines = append(lines, fmt.Sprintf("  %s (%s)", o, o.State))
		}
	}
	discard := "or undo them by hand under Datacenter > SDN"
	if s.hasLock {
		discard = "or discard them all with `pvesh create /cluster/sdn/rollback`"
	}
	return problem.New("Pending SDN changes stand in the way of the network "+name,
		"Proxmox applies everyone's SDN changes at once, and these are staged:\n\n%s\n\n"+
			"Have their author apply them with `pvesh set /cluster/sdn`, %s. Then run again.", strings.Join(lines, "\n"), discard)
}

// hasPending reports whether a change to our network is staged, and not applied.
func (s *snapshot) hasPending(name string) bool {
	return slices.ContainsFunc(s.objects, func(o proxmox.SDNObject) bool { return o.State != "" && s.owns(name, o) })
}
