package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/firewall"
)

// maxFirewallPasses is how often missing rules are added before it is clear that they do not stay.
const maxFirewallPasses = 5

// firewallChanges tells whether a spec asks for another firewall than the node was last seen with.
func (n *Node) firewallChanges(spec Spec) bool {
	return !reflect.DeepEqual(n.Spec.Firewall, spec.Firewall) || !slices.Equal(n.FirewallRules, spec.Firewall.Lines())
}

// firewall replaces what the template passed on. It comes first, as hosts take seconds to load rules.
func (b *build) firewall(ctx context.Context) error {
	if b.spec.Firewall == nil {
		return nil
	}
	if err := b.machine.enforce(ctx, b.spec); err != nil || !b.booted {
		return err
	}
	return b.machine.filterNICs(ctx)
}

// firewall has the rules in place before any NIC is put behind them.
func (u update) firewall(ctx context.Context) error {
	m, spec := u.machine, u.node.Spec
	if u.firewallChanges {
		if err := m.enforce(ctx, spec); err != nil {
			return err
		}
	}
	switch {
	case spec.Firewall != nil:
		return m.filterNICs(ctx)
	case m.hasFirewallNoted():
		return m.remark(ctx, func(mk *mark) { mk.Firewall = false })
	}
	return nil
}

func (m *Machine) hasFirewallNoted() bool { return m.mark != nil && m.mark.Firewall }

// enforce brings the VM's rules and options in line with a spec.
func (m *Machine) enforce(ctx context.Context, spec Spec) error {
	first, passes := true, 0
	err := m.try(ctx, func() error {
		for {
			found, digest, err := m.service.readFirewall(ctx, m.at)
			if err != nil {
				return err
			}
			if first {
				first = false
				warnOfDisplacedRules(ctx, spec, found.Rules)
				warnOfForeignRules(ctx, spec, found.Rules)
			}
			steps := spec.Firewall.Steps(found)
			if len(steps) == 0 {
				return nil
			}
			if passes == maxFirewallPasses {
				return errors.New("what is written does not stay. Stop whatever else manages this VM's firewall, and apply again")
			}
			if err := m.advance(ctx, steps, digest); err != nil {
				return err
			}
			if steps[0].Add != nil || steps[0].Options != nil {
				passes++
			}
		}
	})
	if err != nil {
		return fmt.Errorf("setting the firewall of VM %d: %w", m.at.ID, err)
	}
	return nil
}

// advance takes the steps that one reading is good for: all the additions, or else a single step.
func (m *Machine) advance(ctx context.Context, steps []firewall.Step, digest string) error {
	api := m.service.api
	switch step := steps[0]; {
	case step.Options != nil:
		return api.SetFirewallOptions(ctx, m.at, step.Options)
	case step.Add == nil:
		return api.DeleteFirewallRule(ctx, m.at, step.Position, digest)
	}
	for _, step := range steps {
		if step.Add == nil {
			break
		}
		if err := api.AddFirewallRule(ctx, m.at, *step.Add); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) readFirewall(ctx context.Context, vm proxmox.VM) (found firewall.Found, digest string, err error) {
	if found.Options, err = s.api.FirewallOptions(ctx, vm); err == nil {
		found.Rules, digest, err = s.api.FirewallRules(ctx, vm)
	}
	return found, digest, err
}

// filterNICs changes nothing else of a NIC, so Proxmox leaves the card in the guest.
func (m *Machine) filterNICs(ctx context.Context) error {
	if len(unfilteredNICs(m.config.Next)) == 0 {
		return nil
	}
	if err := m.reload(ctx); err != nil {
		return err
	}
	if err := m.edit(ctx, func() (proxmox.Settings, error) { return unfilteredNICs(m.config.Next), nil }); err != nil {
		return fmt.Errorf("putting the NICs of VM %d behind its firewall: %w", m.at.ID, err)
	}
	return nil
}

// unfilteredNICs returns the NICs that bypass the firewall, as they should be. One without a bridge
// cannot be filtered, and any edit would replug it.
func unfilteredNICs(have proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	for _, nic := range have.NICs() {
		if nic.Properties.Get("bridge") != "" && !proxmox.Enabled(nic.Properties.Get("firewall")) {
			want["net"+strconv.Itoa(nic.Index)] = nic.Properties.With("firewall", "1").String()
		}
	}
	return want
}

// observeFirewall asks nothing about a node without a firewall.
func (s *Service) observeFirewall(ctx context.Context, n *Node, m *Machine) error {
	if n.Spec.Firewall == nil {
		if n.FirewallRules = nil; m.hasFirewallNoted() && !n.Record.Imported {
			n.FirewallRules = []string{"what an unfinished apply left"}
		}
		return nil
	}
	found, _, err := s.readFirewall(ctx, m.at)
	sets, setsErr := s.api.FirewallIPSets(ctx, m.at)
	if err := cmp.Or(err, setsErr); err != nil {
		return fmt.Errorf("reading the firewall of VM %d: %w", m.at.ID, err)
	}
	n.FirewallRules = n.Spec.Firewall.Observe(found)
	for _, key := range unfilteredNICs(m.config.Next).Numbered("net") {
		n.FirewallRules = append(n.FirewallRules, key+" bypasses the firewall")
	}
	warnOfForeignRules(ctx, n.Spec, found.Rules)
	warnOfIPFilters(ctx, n.Spec, sets)
	return nil
}
