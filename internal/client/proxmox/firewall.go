package proxmox

import (
	"context"
	"errors"
	"net/url"
)

// FirewallRule is one line of a VM's firewall. An empty field matches anything.
type FirewallRule struct {
	// Type is in, out or group. A group's name is its Action.
	Type        Text `json:"type"`
	Action      Text `json:"action"`
	Enabled     Bool `json:"enable"`
	Macro       Text `json:"macro"`
	Protocol    Text `json:"proto"`
	Port        Text `json:"dport"`
	SourcePort  Text `json:"sport"`
	Source      Text `json:"source"`
	Destination Text `json:"dest"`
	Interface   Text `json:"iface"`
	ICMPType    Text `json:"icmp-type"`
	Comment     Text `json:"comment"`
}

// FirewallRules returns a VM's rules from the top, and the digest that their positions hold for.
func (c *Client) FirewallRules(ctx context.Context, vm VM) (rules []FirewallRule, digest string, err error) {
	var found []struct {
		FirewallRule
		Digest Text
	}
	err = c.Get(ctx, vm.path("firewall", "rules"), nil, &found)
	for _, rule := range found {
		rules, digest = append(rules, rule.FirewallRule), string(rule.Digest)
	}
	return rules, digest, err
}

// AddFirewallRule puts an enabled rule at the top, which is the only place that Proxmox offers.
func (c *Client) AddFirewallRule(ctx context.Context, vm VM, rule FirewallRule) error {
	params := url.Values{"enable": {"1"}}
	for name, value := range map[string]Text{
		"type": rule.Type, "action": rule.Action, "proto": rule.Protocol, "dport": rule.Port, "source": rule.Source, "comment": rule.Comment,
	} {
		setIfAny(params, name, string(value))
	}
	return c.Post(ctx, vm.path("firewall", "rules"), params, nil)
}

// DeleteFirewallRule fails with a stale digest if any rule has changed since the list was read.
func (c *Client) DeleteFirewallRule(ctx context.Context, vm VM, position int, digest string) error {
	if digest == "" {
		return errors.New("the firewall's rules came without a digest, so none can be deleted safely")
	}
	return c.Delete(ctx, vm.path("firewall", "rules", position), url.Values{"digest": {digest}}, nil)
}

func (c *Client) FirewallOptions(ctx context.Context, vm VM) (map[string]string, error) {
	var found map[string]Text
	err := c.Get(ctx, vm.path("firewall", "options"), nil, &found)
	return settingsOf(found), err
}

// SetFirewallOptions leaves the options that it does not name alone.
func (c *Client) SetFirewallOptions(ctx context.Context, vm VM, options map[string]string) error {
	params := url.Values{}
	for name, value := range options {
		params.Set(name, value)
	}
	return c.Put(ctx, vm.path("firewall", "options"), params, nil)
}

// FirewallIPSets returns the names of a VM's own IP sets.
func (c *Client) FirewallIPSets(ctx context.Context, vm VM) ([]string, error) {
	var found []struct{ Name Text }
	err := c.Get(ctx, vm.path("firewall", "ipset"), nil, &found)
	var names []string
	for _, set := range found {
		names = append(names, string(set.Name))
	}
	return names, err
}

// DatacenterFirewallOn reads the switch without which no VM's rules have any effect.
func (c *Client) DatacenterFirewallOn(ctx context.Context) (bool, error) {
	var options struct{ Enable Int }
	err := c.Get(ctx, "/cluster/firewall/options", nil, &options)
	return options.Enable > 0, err
}

// FirewallName is an IP set or an alias that a rule may name.
type FirewallName struct {
	// Type is ipset or alias, and Scope dc, sdn or guest.
	Type, Scope, Name Text
}

// FirewallNames returns those that a VM's rules may name, or for the zero VM those of the whole datacenter, which
// takes Sys.Audit on /. SDN's sets are there only for the VNets and guests that the caller may audit.
func (c *Client) FirewallNames(ctx context.Context, vm VM) (names []FirewallName, err error) {
	path := Path("cluster", "firewall", "refs")
	if vm.ID != 0 {
		path = vm.path("firewall", "refs")
	}
	err = c.Get(ctx, path, nil, &names)
	return names, err
}
