package nodevm

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/firewall"
	"terraform-provider-pve/internal/pve/mark"
)

// firewallPolicy leaves out what is unknown, so that the rest is checked at plan.
func firewallPolicy(f fields) (*firewall.Policy, error) {
	if f == nil {
		return nil, nil
	}
	cidrs, _ := f["cluster_cidrs"].(types.Set)
	presets, _ := f["presets"].(types.Map)
	rules, _ := f["rules"].(types.Map)
	config := firewall.Config{ClusterCIDRs: knownTexts(cidrs), Presets: map[string][]string{}, Rules: map[string]firewall.UserRule{}}
	for name, sources := range presets.Elements() {
		config.Presets[name] = knownTexts(sources)
	}
	for name, element := range rules.Elements() {
		if rule := fieldsOf(element); rule != nil && !rule["port"].IsUnknown() {
			config.Rules[name] = firewall.UserRule{Protocol: rule.text("protocol"), Port: rule.text("port"), Sources: knownTexts(rule["sources"])}
		}
	}
	return config.Compile()
}

func knownTexts(value attr.Value) []string {
	if c, ok := value.(collection); ok {
		return kit.KnownStrings(c.Elements())
	}
	return nil
}

func firewallRulesValue(lines []string) types.List {
	if lines == nil {
		return types.ListNull(types.StringType)
	}
	return kit.StringList(lines)
}

// firewall plans the wanted rules. A refresh has put the found ones in state, so drift is an update.
func (p *planning) firewall(ctx context.Context) {
	if p.unknown["firewall"] {
		p.plan.FirewallRules = types.ListUnknown(types.StringType)
		return
	}
	p.plan.FirewallRules = firewallRulesValue(p.spec.Firewall.Lines())
	if p.spec.Firewall == nil || len(p.replace) > 0 { // A replacement is planned again, as a new node.
		return
	}
	if p.checker != nil && p.exists {
		p.checker.WarnOfFirewall(ctx, &p.before, p.spec)
	} else if p.checker != nil {
		p.checker.WarnOfFirewall(ctx, nil, p.spec)
	}
	// Behind NAT the warning is wrong, so it is not repeated while nothing changes.
	same := p.config.Firewall.Equal(p.state.Firewall) && p.config.Kubernetes.Equal(p.state.Kubernetes) && p.config.Etcd.Equal(p.state.Etcd)
	if !p.config.Firewall.Equal(p.state.Firewall) {
		warnOfOpenRules(ctx, fieldsOf(p.config.Firewall))
	}
	if p.spec.Role == mark.ControlPlane && !same {
		p.spec.Firewall.WarnOfLockout(ctx, p.spec.Name, p.ownAccess(ctx))
	}
}

// warnOfOpenRules exists because Terraform drops a misspelt attribute in silence, and here that opens a port.
func warnOfOpenRules(ctx context.Context, f fields) {
	rules, _ := f["rules"].(types.Map)
	var open []string
	for name, element := range rules.Elements() {
		if rule := fieldsOf(element); rule != nil && rule["sources"].IsNull() {
			open = append(open, name)
		}
	}
	if slices.Sort(open); len(open) > 0 {
		problem.Warn(ctx, problem.At("firewall.rules", "A firewall rule is open to everyone",
			`These have no sources: %s. Check the attribute's spelling. To mean anywhere, write sources = ["0.0.0.0/0", "::/0"].`, strings.Join(open, ", ")))
	}
}

func (p *planning) ownAccess(ctx context.Context) firewall.Access {
	access := firewall.Access{
		Kubernetes: p.connections.HasKubernetes(p.config.Kubernetes),
		Etcd:       p.access.Cluster.Etcd.Usable() || p.unknown["etcd"] && !p.access.Cluster.Etcd.External,
	}
	if p.access.Cluster.Client != nil {
		access.Server = p.access.Cluster.Client.Server()
	}
	return access
}
