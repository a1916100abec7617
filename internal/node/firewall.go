package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/firewall"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// maxFirewallPasses is how often missing rules are added before it is clear that they do not stay.
const maxFirewallPasses = 5

// firewall replaces what the template passed on. It comes first, as hosts take seconds to load rules.
func (b *creation) firewall(ctx context.Context) error {
	if b.spec.Firewall == nil {
		return nil
	}
	if err := enforceFirewall(ctx, b.machine, b.spec); err != nil || !b.booted {
		return err
	}
	return filterNICs(ctx, b.machine)
}

// firewall has the rules in place before any NIC is put behind them.
func (u update) firewall(ctx context.Context) error {
	m, desired := u.machine, u.node.Spec
	if u.firewallChanges {
		if err := enforceFirewall(ctx, m, desired); err != nil {
			return err
		}
	}
	switch {
	case desired.Firewall != nil:
		return filterNICs(ctx, m)
	case hasFirewallNoted(m):
		return m.EditMark(ctx, func(mk *mark.Node) { mk.Firewall = false })
	}
	return nil
}

func hasFirewallNoted(m *vm.Machine) bool { return m.Mark != nil && m.Mark.Firewall }

// enforceFirewall brings the VM's rules and options in line with a spec.
func enforceFirewall(ctx context.Context, m *vm.Machine, desired spec.Node) error {
	first, passes := true, 0
	err := m.Retry(ctx, func() error {
		for {
			found, digest, err := readFirewall(ctx, m)
			if err != nil {
				return err
			}
			if first {
				first = false
				WarnOfDisplacedRules(ctx, desired, found.Rules)
				warnOfForeignRules(ctx, desired, found.Rules)
			}
			steps := desired.Firewall.Steps(found)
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

// takeFirewallSteps takes the steps that one reading is good for: all the additions, or else a single step.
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

// filterNICs changes nothing else of a NIC, so Proxmox leaves the card in the guest.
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

// observeFirewall asks nothing about a node without a firewall.
func observeFirewall(ctx context.Context, inv *inventory.Inventory, n *state.Node, m *vm.Machine) error {
	if n.Spec.Firewall == nil {
		if n.FirewallRules = nil; hasFirewallNoted(m) && !n.Record.Imported {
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
