// Package sdn manages an EVPN zone, its one VNet and that VNet's subnet as one network.
//
// Proxmox stages SDN changes and applies everyone's at once. So a change takes the SDN lock, reads
// all of SDN and refuses if others have staged anything (snapshot.go). It then stages its own steps
// and applies them, or takes them back. transact.go has that and the lock, and service.go the entry points.
package sdn

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// The defaults that do not depend on the cluster.
const (
	DefaultMTU        = 1450
	defaultASN        = 65000
	defaultController = "evpn"
)

// MaxTag is the highest VXLAN id.
const MaxTag = 1<<24 - 1

// Network is what is wanted or found. In what is wanted, a zero value asks for the default.
type Network struct {
	// Name is that of the zone, the VNet and so the bridge.
	Name             string
	CIDR             netip.Prefix
	Gateway          string
	Controller       string
	ASN, VRFTag, Tag int64
	// Hosts and ExitHosts are sorted. Empty ExitHosts that are not nil mean none.
	Hosts, ExitHosts []string
	// EveryHost lets the zone follow the cluster as hosts join.
	EveryHost       bool
	PrimaryExitHost string
	MTU             int64
	SNAT            bool
}

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{1,7}$`)

// CheckName refuses what Proxmox takes for neither a zone nor a VNet.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return problem.At("name", "Invalid network name",
			"%.40q must be 2 to 8 letters and digits, with a letter first and no hyphen, such as \"k8sprod\".", name)
	}
	if strings.HasPrefix(name, "vmbr") {
		return problem.At("name", "Invalid network name", "%q would pass for one of the hosts' own bridges. Choose a name that does not start with vmbr.", name)
	}
	return nil
}

// ParseCIDR reads a network's range.
func ParseCIDR(text string) (netip.Prefix, error) {
	cidr, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !cidr.Addr().Is4() || cidr.Bits() < 8 || cidr.Bits() > 29:
		return netip.Prefix{}, problem.At("cidr", "Invalid network range", "%.60q must be an IPv4 range from /8 to /29, such as \"10.50.0.0/24\".", text)
	case cidr != cidr.Masked():
		return netip.Prefix{}, problem.At("cidr", "Invalid network range", "%q is an address within a range. Write %q.", text, cidr.Masked())
	case !cidr.Addr().IsGlobalUnicast():
		return netip.Prefix{}, problem.At("cidr", "Invalid network range", "%s is reserved and cannot be routed. Use a range such as \"10.50.0.0/24\".", cidr)
	}
	return cidr, nil
}

// Gateway is a range's first address.
func Gateway(cidr netip.Prefix) string { return cidr.Addr().Next().String() }

// derivedTags are an even and an odd id, above those that people tend to choose by hand.
func derivedTags(name string) (vrfTag, tag int64) {
	const lowest = 100_000
	sum := sha256.Sum256([]byte(name))
	vrfTag = lowest + int64(binary.BigEndian.Uint32(sum[:])%((MaxTag-lowest)/2))*2
	return vrfTag, vrfTag + 1
}

func (n Network) subnetID() string { return proxmox.SDNSubnetID(n.Name, n.CIDR.String()) }

// objects are the network's parts in the order of their creation. An empty setting must be absent.
func (n Network) objects() []proxmox.SDNObject {
	nodes, snat := strings.Join(n.Hosts, ","), ""
	if n.EveryHost {
		nodes = ""
	}
	if n.SNAT {
		snat = "1"
	}
	return []proxmox.SDNObject{
		{Kind: proxmox.SDNZone, ID: n.Name, Staged: proxmox.Settings{
			"type": "evpn", "controller": n.Controller, "vrf-vxlan": decimal(n.VRFTag), "mac": zoneMAC(n.Name), "mtu": decimal(n.MTU),
			"nodes": nodes, "exitnodes": strings.Join(n.ExitHosts, ","), "exitnodes-primary": n.PrimaryExitHost,
		}},
		{Kind: proxmox.SDNVNet, ID: n.Name, Staged: proxmox.Settings{"zone": n.Name, "tag": decimal(n.Tag), "alias": alias(n)}},
		{Kind: proxmox.SDNSubnet, ID: n.subnetID(), VNet: n.Name, Staged: proxmox.Settings{"type": "subnet", "gateway": n.Gateway, "snat": snat}},
	}
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// parseNumber is 0 for a setting that is absent.
func parseNumber(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// parseList reads one of Proxmox's lists, sorted and never nil.
func parseList(text string) []string {
	items := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; ", r) })
	slices.Sort(items)
	return items
}

// mark begins the alias of a VNet of ours.
const mark = "pve-k8s/v1 "

// alias also tells nodes the range and the MTU, since anyone who may use a VNet can read it.
func alias(n Network) string { return fmt.Sprintf("%scidr=%s mtu=%d", mark, n.CIDR, n.MTU) }

// ReadMark returns what an alias tells of a VNet of ours. What does not parse stays zero.
func ReadMark(alias string) (cidr netip.Prefix, mtu int, marked bool) {
	cidr, _ = netip.ParsePrefix(markField(alias, "cidr"))
	mtu, _ = strconv.Atoi(markField(alias, "mtu"))
	return cidr, mtu, strings.HasPrefix(alias, mark)
}

// markField is empty for an alias that is no mark.
func markField(alias, key string) string {
	fields, marked := strings.CutPrefix(alias, mark)
	for field := range strings.FieldsSeq(fields) {
		if value, found := strings.CutPrefix(field, key+"="); marked && found {
			return value
		}
	}
	return ""
}

// zoneMAC marks a zone, which has no free text and exists before its VNet does.
func zoneMAC(name string) string {
	sum := sha256.Sum256([]byte(mark + name))
	return strings.ToUpper(net.HardwareAddr(append([]byte{0x02}, sum[:5]...)).String())
}
