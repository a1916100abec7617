package sdn

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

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

// checkPendingDelete lets a destroy go on from one that was killed.
func (s *snapshot) checkPendingDelete(name string) error {
	return s.refusePending(name, func(o proxmox.SDNObject) bool { return o.State != "changed" && s.owns(name, o) })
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
