package node

import (
	"context"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

func (s *Service) hostBridges(ctx context.Context, host string) (map[string]proxmox.Bridge, error) {
	return s.hostBridgesSince(ctx, host, time.Time{})
}

func (s *Service) hostBridgesSince(ctx context.Context, host string, moment time.Time) (map[string]proxmox.Bridge, error) {
	return s.bridges.since(ctx, host, moment, func() (map[string]proxmox.Bridge, error) { return s.api.Bridges(ctx, host) })
}

func (s *Service) requireBridges(ctx context.Context, v *survey, spec Spec) error {
	offered := map[string][]string{}
	var all []string
	for _, here := range v.open() {
		name := here.host.Name
		bridges, err := s.hostBridges(ctx, name)
		if proxmox.IsHostDown(err) {
			here.obstacle = "does not answer"
		} else if err != nil {
			return err
		}
		offered[name] = s.planned.bridgesOn(name, bridges)
		all = append(all, offered[name]...)
	}
	var index int
	var missing string
	nowhere := v.need(func(here *site) string {
		for i, bridge := range here.bridges(spec) {
			if bridge != "" && !slices.Contains(offered[here.host.Name], bridge) {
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
	if spec.Networks != nil {
		attribute = networkAttribute(index, "bridge")
	}
	if hosts := s.vnetHosts(ctx, v, missing); len(hosts) > 0 {
		return problem.At(attribute, "No allowed host is in the network "+missing,
			"Its zone is on %s, and %s cannot run there. Add one of those to the node's hosts, or add a host of the node to the network's.",
			problem.Choices(hosts), spec.Name)
	}
	return problem.At(attribute, "Unknown bridge "+missing,
		"No allowed host has a bridge or VNet named %s beside the node's others, or these credentials lack SDN.Use on it. Set %s to one of: %s.",
		missing, networkAttribute(index, "bridge"), problem.Choices(all))
}
