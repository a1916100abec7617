package schedule

import (
	"context"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
)

func (v *Candidates) requireBridges(ctx context.Context, desired spec.Node) error {
	offered := map[string][]string{}
	var all []string
	for _, candidate := range v.Eligible() {
		name := candidate.Host.Name
		bridges, err := v.Inventory.Bridges(ctx, name, time.Time{})
		if proxmox.IsHostDown(err) {
			candidate.whyNot = "does not answer"
		} else if err != nil {
			return err
		}
		offered[name] = v.Inventory.Plan.BridgesOn(name, bridges)
		all = append(all, offered[name]...)
	}
	var index int
	var missing string
	nowhere := v.Exclude(func(candidate *Candidate) string {
		for i, bridge := range candidate.bridges(desired) {
			if bridge != "" && !slices.Contains(offered[candidate.Host.Name], bridge) {
				index, missing = i, bridge
				return "has no bridge " + bridge
			}
		}
		return ""
	})
	if !nowhere {
		return nil
	}
	attribute := "networks"
	if desired.Networks != nil {
		attribute = spec.NetworkAttribute(index, "bridge")
	}
	if hosts := v.vnetHosts(ctx, missing); len(hosts) > 0 {
		return problem.At(attribute, "No allowed host is in the network "+missing,
			"Its zone is on %s, and %s cannot run there. Add one of those to the node's hosts, or add a host of the node to the network's.",
			problem.Choices(hosts), desired.Name)
	}
	return problem.At(attribute, "Unknown bridge "+missing,
		"No allowed host has a bridge or VNet named %s beside the node's others, or these credentials lack SDN.Use on it. Set %s to one of: %s.",
		missing, spec.NetworkAttribute(index, "bridge"), problem.Choices(all))
}
