package sdn

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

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
