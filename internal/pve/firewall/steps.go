package firewall

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/client/proxmox"
)

// mark starts the comment of each rule that the provider makes. The rule's name follows.
const mark = "pve-k8s/v1 "

// options are spelt out, since a template may pass on others, and not every default is as documented.
// The two filters would drop what a node sends from a VIP, a load balancer's address or a pod.
var options = map[string]string{
	"enable": "1", "policy_in": "DROP", "policy_out": "ACCEPT", "dhcp": "1", "ndp": "1", "ipfilter": "0", "macfilter": "0",
}

// Found is a VM's firewall.
type Found struct {
	Rules   []proxmox.FirewallRule
	Options map[string]string
}

// Step is one request: it sets Options, or adds a rule at the top, or else deletes the one at Position.
type Step struct {
	Options  map[string]string
	Add      *proxmox.FirewallRule
	Position int
}

// Steps returns the requests that turn what was found into the policy. None of them shuts out traffic that is
// let in both before and after: rules are added first, stale ones go from the bottom up so that
// none uncovers a stale DROP, and the firewall is switched on last, or off first.
func (p *Policy) Steps(found Found) []Step {
	var steps []Step
	if p == nil && proxmox.Enabled(found.Options["enable"]) {
		steps = append(steps, Step{Options: map[string]string{"enable": "0"}})
	}
	missing, stale := p.compare(found.Rules)
	for _, rule := range slices.Backward(missing) {
		steps = append(steps, Step{Add: &rule})
	}
	for _, position := range slices.Backward(stale) {
		steps = append(steps, Step{Position: position + len(missing)})
	}
	if wrong := wrongOptions(found.Options); p != nil && len(wrong) > 0 {
		steps = append(steps, Step{Options: wrong})
	}
	return steps
}

// compare returns the wanted rules that are absent, and the positions of our rules that are not
// wanted. Of duplicates the topmost stays.
func (p *Policy) compare(found []proxmox.FirewallRule) (missing []proxmox.FirewallRule, stale []int) {
	if p != nil {
		missing = slices.Clone(p.rules)
	}
	for position, rule := range found {
		if i := slices.Index(missing, rule); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if p.owns(rule) {
			stale = append(stale, position)
		}
	}
	return missing, stale
}

func wrongOptions(found map[string]string) map[string]string {
	wrong := maps.Clone(options)
	maps.DeleteFunc(wrong, func(name, value string) bool { return found[name] == value })
	return wrong
}

func marked(rule proxmox.FirewallRule) bool { return strings.HasPrefix(string(rule.Comment), mark) }

// owns is true of a rule with the mark, and of an inbound one that names only managed ports. One
// that is wider, or works through a macro or a group, may serve someone else too.
func (p *Policy) owns(rule proxmox.FirewallRule) bool {
	return marked(rule) || p != nil && rule.Type == "in" && rule.Macro == "" &&
		!slices.ContainsFunc(servicesOf(rule), func(s service) bool { return !slices.Contains(p.managed, s) })
}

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
	settings := lists.Map(slices.Sorted(maps.Keys(options)), func(name string) string { return name + "=" + cmp.Or(found.Options[name], "unset") })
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
