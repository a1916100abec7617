package node

import (
	"context"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
)

func WarnOfDisplacedRules(ctx context.Context, desired spec.Node, rules []proxmox.FirewallRule) {
	if lines := desired.Firewall.Displaced(rules); len(lines) > 0 {
		problem.Warn(ctx, problem.At("firewall", "The firewall of "+desired.Name+" replaces rules on its ports",
			"These were made elsewhere, on ports that firewall governs, and the apply deletes them:\n\n  %s\n\n"+
				"To keep such a source, list it in firewall.", strings.Join(lines, "\n  ")))
	}
}

func warnOfForeignRules(ctx context.Context, desired spec.Node, rules []proxmox.FirewallRule) {
	lines := desired.Firewall.Foreign(rules)
	if len(lines) == 0 {
		return
	}
	fate := "They are kept. To manage one from here, add its port to firewall.rules."
	if desired.Firewall == nil {
		fate = "They are kept, but the VM's firewall is now off. If you need them, allow the cluster's traffic and switch it on by hand."
	}
	problem.Warn(ctx, problem.At("firewall", desired.Name+" has firewall rules that are not ours", "  %s\n\n%s", strings.Join(lines, "\n  "), fate))
}

func warnOfIPFilters(ctx context.Context, desired spec.Node, sets []string) {
	for _, name := range sets {
		if strings.HasPrefix(name, "ipfilter-net") {
			problem.Warn(ctx, problem.At("firewall", "The IP set "+name+" filters what "+desired.Name+" sends",
				"Unless the host uses nftables, Proxmox drops packets from any address that it does not list, whatever the ipfilter option says. "+
					"Delete the set, or list in it the node's addresses, the VIPs, the load-balancer ranges and the pod networks."))
		}
	}
}
