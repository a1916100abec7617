package firewall

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// Lines describes the policy for a plan. It is nil for no policy.
func (p *Policy) Lines() []string {
	if p == nil {
		return nil
	}
	return p.Observe(Found{Rules: p.rules, Options: options})
}

// Observe describes our part of a VM's firewall. It equals Lines exactly when nothing is left to change.
func (p *Policy) Observe(found Found) []string {
	var lines []string
	for _, rule := range found.Rules {
		if p.owns(rule) {
			lines = append(lines, describe(rule))
		}
	}
	slices.Sort(lines) // They all accept, so their order means nothing.
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		settings = append(settings, name+"="+cmp.Or(found.Options[name], "unset"))
	}
	return append(lines, strings.Join(settings, " "))
}

// Foreign describes the rules that are someone else's, and how they bear on the managed ports.
func (p *Policy) Foreign(rules []proxmox.FirewallRule) []string {
	var lines []string
	for _, rule := range rules {
		if p.owns(rule) {
			continue
		}
		line := describe(rule)
		if ports := p.managedPortsOf(rule); len(ports) > 0 && rule.Action == "ACCEPT" {
			line += ": also opens " + strings.Join(ports, ", ")
		} else if len(ports) > 0 {
			line += ": may block " + strings.Join(ports, ", ")
		}
		lines = append(lines, line)
	}
	return lines
}

func (p *Policy) managedPortsOf(rule proxmox.FirewallRule) []string {
	if p == nil || !rule.Enabled {
		return nil
	}
	var ports []string
	for _, s := range p.managed {
		if overlaps(rule, s) && !slices.Contains(ports, s.String()) {
			ports = append(ports, s.String())
		}
	}
	return ports
}

// Displaced describes the rules that the provider did not make, but deletes because they are on a managed port.
func (p *Policy) Displaced(rules []proxmox.FirewallRule) []string {
	var lines []string
	for _, rule := range rules {
		if p.owns(rule) && !marked(rule) {
			lines = append(lines, describe(rule))
		}
	}
	return lines
}

func describe(rule proxmox.FirewallRule) string {
	line := fmt.Sprintf("%s %s", rule.Type, rule.Action)
	for _, part := range []struct {
		label string
		value proxmox.Text
	}{
		{" macro ", rule.Macro},
		{" ", rule.Protocol},
		{"/", rule.Port},
		{" type ", rule.ICMPType},
		{" from ", cmp.Or(rule.Source, "anywhere")},
		{" source port ", rule.SourcePort},
		{" to ", rule.Destination},
		{" on ", rule.Interface},
	} {
		if part.value != "" {
			line += part.label + string(part.value)
		}
	}
	if !rule.Enabled {
		line += ", disabled"
	}
	if rule.Comment != "" {
		line += " # " + string(rule.Comment)
	}
	return line
}
