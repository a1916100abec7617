package node

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// WarnOfFirewall says at plan what a known firewall will not do, or will undo. before is nil for a new node.
func (s *Service) WarnOfFirewall(ctx context.Context, before *Node, spec Spec) {
	if spec.Firewall == nil {
		return
	}
	edited := before == nil || !reflect.DeepEqual(before.Spec.Firewall, spec.Firewall)
	on, err := s.datacenterFirewall.get(ctx, struct{}{}, func() (bool, error) { return s.api.DatacenterFirewallOn(ctx) })
	switch {
	case err == nil && !on:
		problem.Warn(ctx, problem.At("firewall", "The datacenter firewall is off",
			"No VM's rules have any effect until it is on. The provider never switches it on, since that also filters the hosts. "+
				"Allow your own access to them, then enable it under Datacenter > Firewall > Options."))
	case err != nil && edited:
		if proxmox.IsForbidden(err) {
			err = errors.New("the credentials lack the privilege")
		}
		problem.Warn(ctx, problem.At("firewall", "The datacenter firewall may be off",
			"No VM's rules have any effect unless it is on, and its switch cannot be read: %w. "+
				"Look under Datacenter > Firewall > Options, or grant Sys.Audit on /.", err))
	}
	if !edited {
		return
	}
	v4, v6 := spec.StaticAddresses()
	for _, text := range nonEmpty(v4, v6) {
		if address, err := netip.ParseAddr(text); err == nil && !spec.Firewall.Admits(address, 0) {
			problem.Warn(ctx, problem.At("firewall.cluster_cidrs", spec.Name+" is outside its cluster's networks",
				"Nodes with these rules drop what it sends from %s. Add its network to cluster_cidrs.", address))
		}
	}
	if before == nil {
		return
	}
	// A refresh has not seen the rules on ports that only this edit takes over. The apply reports a failure.
	if rules, _, err := s.api.FirewallRules(ctx, proxmox.VM{Host: before.Host, ID: before.ID}); err == nil {
		warnOfDisplacedRules(ctx, spec, rules)
	}
}

func warnOfDisplacedRules(ctx context.Context, spec Spec, rules []proxmox.FirewallRule) {
	if lines := spec.Firewall.Displaced(rules); len(lines) > 0 {
		problem.Warn(ctx, problem.At("firewall", "The firewall of "+spec.Name+" replaces rules on its ports",
			"These were made elsewhere, on ports that firewall governs, and the apply deletes them:\n\n  %s\n\n"+
				"To keep such a source, list it in firewall.", strings.Join(lines, "\n  ")))
	}
}

func warnOfForeignRules(ctx context.Context, spec Spec, rules []proxmox.FirewallRule) {
	lines := spec.Firewall.Foreign(rules)
	if len(lines) == 0 {
		return
	}
	fate := "They are kept. To manage one from here, add its port to firewall.rules."
	if spec.Firewall == nil {
		fate = "They are kept, but the VM's firewall is now off. If you need them, allow the cluster's traffic and switch it on by hand."
	}
	problem.Warn(ctx, problem.At("firewall", spec.Name+" has firewall rules that are not ours", "  %s\n\n%s", strings.Join(lines, "\n  "), fate))
}

func warnOfIPFilters(ctx context.Context, spec Spec, sets []string) {
	for _, name := range sets {
		if strings.HasPrefix(name, "ipfilter-net") {
			problem.Warn(ctx, problem.At("firewall", "The IP set "+name+" filters what "+spec.Name+" sends",
				"Unless the host uses nftables, Proxmox drops packets from any address that it does not list, whatever the ipfilter option says. "+
					"Delete the set, or list in it the node's addresses, the VIPs, the load-balancer ranges and the pod networks."))
		}
	}
}
