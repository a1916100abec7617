package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/firewall"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// maxFirewallPasses is how often missing rules are added before something else must be removing them.
const maxFirewallPasses = 5

// setFirewall replaces the rules that the template passed on. It comes first, as hosts take seconds to load rules.
func (c *creation) setFirewall(ctx context.Context) error {
	if c.spec.Firewall == nil {
		return nil
	}
	if err := enforceFirewall(ctx, c.machine, c.spec); err != nil || !c.booted {
		return err
	}
	return filterNICs(ctx, c.machine)
}

// setFirewall puts the rules in place before any NIC is put behind them.
func (u update) setFirewall(ctx context.Context) error {
	m, desired := u.machine, u.node.Spec
	if u.firewallChanges {
		if err := enforceFirewall(ctx, m, desired); err != nil {
			return err
		}
	}
	switch {
	case desired.Firewall != nil:
		return filterNICs(ctx, m)
	case m.MarkOrZero().Firewall:
		return m.EditMark(ctx, func(mk *mark.Node) { mk.Firewall = false })
	}
	return nil
}

// enforceFirewall brings the VM's rules and options in line with a spec.
func enforceFirewall(ctx context.Context, m *vm.Machine, node spec.Node) error {
	first, passes := true, 0
	err := m.Retry(ctx, func() error {
		for {
			found, digest, err := readFirewall(ctx, m)
			if err != nil {
				return err
			}
			if first {
				first = false
				WarnOfDisplacedRules(ctx, node, found.Rules)
				warnOfForeignRules(ctx, node, found.Rules)
			}
			steps := node.Firewall.Steps(found)
			if len(steps) == 0 {
				return nil
			}
			if passes == maxFirewallPasses {
				return errors.New("what is written does not stay. Stop whatever else manages this VM's firewall, and apply again")
			}
			if err := takeFirewallSteps(ctx, m, steps, digest); err != nil {
				return err
			}
			if steps[0].Add != nil || steps[0].Options != nil {
				passes++
			}
		}
	})
	if err != nil {
		return fmt.Errorf("setting the firewall of VM %d: %w", m.At.ID, err)
	}
	return nil
}

// takeFirewallSteps takes the steps that are valid without reading the rules again: all the additions, or else a
// single step.
func takeFirewallSteps(ctx context.Context, m *vm.Machine, steps []firewall.Step, digest string) error {
	api := m.API
	switch step := steps[0]; {
	case step.Options != nil:
		return api.SetFirewallOptions(ctx, m.At, step.Options)
	case step.Add == nil:
		return api.DeleteFirewallRule(ctx, m.At, step.Position, digest)
	}
	for _, step := range steps {
		if step.Add == nil {
			break
		}
		if err := api.AddFirewallRule(ctx, m.At, *step.Add); err != nil {
			return err
		}
	}
	return nil
}

func readFirewall(ctx context.Context, m *vm.Machine) (found firewall.Found, digest string, err error) {
	if found.Options, err = m.API.FirewallOptions(ctx, m.At); err == nil {
		found.Rules, digest, err = m.API.FirewallRules(ctx, m.At)
	}
	return found, digest, err
}

// filterNICs puts every NIC behind the firewall. It changes nothing else of them, so Proxmox does not replug them.
func filterNICs(ctx context.Context, m *vm.Machine) error {
	if len(spec.UnfilteredNICs(m.Config.Next)) == 0 {
		return nil
	}
	if err := m.Reload(ctx); err != nil {
		return err
	}
	if err := m.Edit(ctx, func() (proxmox.Settings, error) { return spec.UnfilteredNICs(m.Config.Next), nil }); err != nil {
		return fmt.Errorf("putting the NICs of VM %d behind its firewall: %w", m.At.ID, err)
	}
	return nil
}

// observeFirewall sets n.FirewallRules. It makes no request for a node without a firewall.
func observeFirewall(ctx context.Context, inv *inventory.Inventory, n *state.Node, m *vm.Machine) error {
	if n.Spec.Firewall == nil {
		if n.FirewallRules = nil; m.MarkOrZero().Firewall && !n.Record.Imported {
			n.FirewallRules = []string{"what an unfinished apply left"}
		}
		return nil
	}
	found, _, err := readFirewall(ctx, m)
	sets, setsErr := inv.API.FirewallIPSets(ctx, m.At)
	if err := cmp.Or(err, setsErr); err != nil {
		return fmt.Errorf("reading the firewall of VM %d: %w", m.At.ID, err)
	}
	n.FirewallRules = n.Spec.Firewall.Observe(found)
	for _, key := range spec.UnfilteredNICs(m.Config.Next).Numbered("net") {
		n.FirewallRules = append(n.FirewallRules, key+" bypasses the firewall")
	}
	warnOfForeignRules(ctx, n.Spec, found.Rules)
	warnOfIPFilters(ctx, n.Spec, sets)
	return nil
}

// WarnOfDisplacedRules warns of rules made elsewhere that an apply will delete.
func WarnOfDisplacedRules(ctx context.Context, node spec.Node, rules []proxmox.FirewallRule) {
	if lines := node.Firewall.Displaced(rules); len(lines) > 0 {
		problem.Warn(ctx, problem.At("firewall", "The firewall of "+node.Name+" replaces rules on its ports",
			"These were made elsewhere, on ports that firewall governs, and the apply deletes them:\n\n  %s\n\n"+
				"To keep such a source, list it in firewall.", strings.Join(lines, "\n  ")))
	}
}

func warnOfForeignRules(ctx context.Context, node spec.Node, rules []proxmox.FirewallRule) {
	lines := node.Firewall.Foreign(rules)
	if len(lines) == 0 {
		return
	}
	fate := "They are kept. To manage one from here, add its port to firewall.rules."
	if node.Firewall == nil {
		fate = "They are kept, but the VM's firewall is now off. If you need them, allow the cluster's traffic and switch it on by hand."
	}
	problem.Warn(ctx, problem.At("firewall", node.Name+" has firewall rules that are not ours", "  %s\n\n%s", strings.Join(lines, "\n  "), fate))
}

func warnOfIPFilters(ctx context.Context, node spec.Node, sets []string) {
	for _, name := range sets {
		if strings.HasPrefix(name, "ipfilter-net") {
			problem.Warn(ctx, problem.At("firewall", "The IP set "+name+" filters what "+node.Name+" sends",
				"Unless the host uses nftables, Proxmox drops packets from any address that it does not list, whatever the ipfilter option says. "+
					"Delete the set, or list in it the node's addresses, the VIPs, the load-balancer ranges and the pod networks."))
		}
	}
}
