package pvesim

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/pvesim/param"
)

var (
	firewallLogLevel = param.Enum("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog")
	firewallPolicy   = param.Enum("ACCEPT", "REJECT", "DROP")
	firewallName     = param.Match(firewallNamePattern).MinLength(2).MaxLength(64)

	vmFirewallOptions = param.Set{
		"enable": param.Bool, "macfilter": param.Bool, "dhcp": param.Bool, "ndp": param.Bool, "radv": param.Bool, "ipfilter": param.Bool,
		"policy_in": firewallPolicy, "policy_out": firewallPolicy, "log_level_in": firewallLogLevel, "log_level_out": firewallLogLevel,
	}
	hostFirewallOptions = param.Set{
		"enable": param.Bool, "ndp": param.Bool, "nftables": param.Bool, "nosmurfs": param.Bool, "tcpflags": param.Bool,
		"log_level_in": firewallLogLevel, "log_level_out": firewallLogLevel, "nf_conntrack_max": param.Int.Min(32768),
	}
	datacenterFirewallOptions = param.Set{
		"enable": param.Int.Min(0), "ebtables": param.Bool,
		"policy_in": firewallPolicy, "policy_out": firewallPolicy, "policy_forward": param.Enum("ACCEPT", "DROP"),
		"log_ratelimit": param.Properties{Default: "enable", Keys: param.Set{
			"enable": param.Bool.Required(), "burst": param.Int.Min(0), "rate": param.Match(`[1-9][0-9]*/(second|minute|hour|day)`),
		}}.Spec(),
	}
)

// firewallAccess is who may read and who may change one firewall file.
type firewallAccess struct{ audit, modify permission }

func firewallRoutes() []route {
	const groups = "/cluster/firewall/groups"
	datacenter := firewallAccess{needs("/", "Sys.Audit"), needs("/", "Sys.Modify")}
	host := firewallAccess{needs("/nodes/{node}", "Sys.Audit"), needs("/nodes/{node}", "Sys.Modify")}
	name := firewallName.MaxLength(18)
	return slices.Concat(
		firewallOptionRoutes(nodePath+"/firewall", hostFirewallOptions, host), firewallRuleRoutes(nodePath+"/firewall/rules", host),
		firewallFileRoutes(vmPath+"/firewall", vmFirewallOptions, firewallAccess{onVM("VM.Audit"), onVM("VM.Config.Network")}),
		firewallFileRoutes("/cluster/firewall", datacenterFirewallOptions, datacenter),
		firewallRuleRoutes(groups+"/{group}", datacenter),
		[]route{
			{"GET " + groups, nil, nil, securityGroups.list},
			{"POST " + groups, param.Set{
				"group": name.Required(), "rename": name, "comment": param.String, "digest": firewallDigestParam,
			}, datacenter.modify, securityGroups.create},
			{"DELETE " + groups + "/{group}", nil, datacenter.modify, deleteSecurityGroup},
		},
	)
}

var firewallDigestParam = param.String.MaxLength(64)

func firewallOptionRoutes(path string, options param.Set, may firewallAccess) []route {
	return []route{
		{"GET " + path + "/options", nil, may.audit, func(c *call) (any, error) { return c.firewall().describeOptions(options), nil }},
		{"PUT " + path + "/options", options.With(param.Set{"delete": param.ConfigID.List(), "digest": firewallDigestParam}), may.modify,
			func(c *call) (any, error) { return nil, c.setFirewallOptions(options) }},
	}
}

func firewallFileRoutes(path string, options param.Set, may firewallAccess) []route {
	return slices.Concat(
		firewallOptionRoutes(path, options, may),
		[]route{{"GET " + path + "/refs", param.Set{"type": param.Enum("alias", "ipset")}, may.audit, listFirewallRefs}},
		firewallRuleRoutes(path+"/rules", may), ipSetRoutes(path+"/ipset", may), aliasRoutes(path+"/aliases", may),
	)
}

func (f *firewallFile) describeOptions(known param.Set) object {
	return f.options.addTo(object{"digest": firewallDigest(f.options)}, known)
}

func (c *call) setFirewallOptions(known param.Set) error {
	f := c.firewall()
	if err := checkUnmodified(c.text("digest"), firewallDigest(f.options)); err != nil {
		return err
	}
	options := maps.Clone(f.options)
	for _, name := range c.list("delete") {
		if _, ok := known[name]; !ok {
			return badParam("delete", "no such option '%s'", name)
		}
		delete(options, name)
	}
	maps.Copy(options, c.given(known))
	f.options = options
	return nil
}

func deleteSecurityGroup(c *call) (any, error) {
	rules, err := c.firewallRules()
	if err != nil {
		return nil, err
	}
	if len(*rules) > 0 {
		return nil, fail("Security group '%s' is not empty", c.text("group"))
	}
	delete(c.firewall().groups, c.text("group"))
	return nil, nil
}

func listFirewallRefs(c *call) (any, error) {
	refs := []object{}
	add := func(kind, scope, name, ref, comment string) {
		if !c.has("type") || c.text("type") == kind {
			o := object{"type": kind, "scope": scope, "name": name, "ref": ref}
			setText(o, "comment", comment)
			refs = append(refs, o)
		}
	}
	for _, scope := range []string{"dc", "guest"} {
		for _, f := range c.visibleFirewalls(scope + "/") {
			for _, name := range sortedKeys(f.ipsets) {
				add("ipset", scope, name, "+"+name, f.ipsets[name].comment)
			}
			for _, name := range sortedKeys(f.aliases) {
				add("alias", scope, name, name, f.aliases[name]["comment"])
			}
		}
	}
	return refs, nil
}
