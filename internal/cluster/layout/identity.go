package layout

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/input"
)

// sharedIdentities says what the user's data would give several nodes, though only one may have it. It is no fault of
// the inputs, since a running cluster boots no node with it. The nodes' own plans refuse it, but in a new cluster
// they see their data only at apply.
func (b *builder) sharedIdentities() Text {
	texts, nodes := map[string]Text{"user_data": b.in.UserData, "vendor_data": b.in.VendorData}, map[string]int{"vendor_data": len(b.Nodes)}
	for _, p := range b.inputPools {
		path := "user_data"
		if p.UserData.Set {
			path = p.path + ".user_data"
			texts[path] = p.UserData
		}
		nodes[path] += len(p.nodes)
	}
	var faults input.Faults
	unknown := false
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		unknown = unknown || texts[path].Unknown
		if data, err := cloudinit.Normalize(texts[path].V); err == nil && data != nil && nodes[path] > 1 {
			for _, shared := range cloudinit.SharedByAPool(data) {
				faults.Add(path, "%d nodes would get the same %s from %s. Take it out, and each has its own.", nodes[path], shared.Kind, shared.Source)
			}
		}
	}
	return unknownIf(unknown, faults.String())
}

// checkIdentities refuses a configuration that would make several nodes one. A pool of one node may have it.
func (b *builder) checkIdentities(p inputPool) {
	if len(p.nodes) < 2 {
		return
	}
	for _, flag := range summarize(b.in.Distribution, b.configOf(p)).V.FixedIdentity {
		b.faults.Add(p.path+"."+factsOf(b.in.Distribution).ConfigAttribute,
			"It gives all %d nodes of the pool the same %s. Remove that setting, or write %q in it, which each node fills in.", len(p.nodes), flag.Name, flag.Placeholder)
	}
}
