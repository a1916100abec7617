package firewall

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

var (
	logLevel  = param.Enum("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog")
	policy    = param.Enum("ACCEPT", "REJECT", "DROP")
	nameParam = param.Match(namePattern).MinLength(2).MaxLength(64)

	vmOptions = param.Set{
		"enable": param.Bool, "macfilter": param.Bool, "dhcp": param.Bool, "ndp": param.Bool, "radv": param.Bool, "ipfilter": param.Bool,
		"policy_in": policy, "policy_out": policy, "log_level_in": logLevel, "log_level_out": logLevel,
	}
	hostOptions = param.Set{
		"enable": param.Bool, "ndp": param.Bool, "nftables": param.Bool, "nosmurfs": param.Bool, "tcpflags": param.Bool,
		"log_level_in": logLevel, "log_level_out": logLevel, "nf_conntrack_max": param.Int.Min(32768),
	}
	datacenterOptions = param.Set{
		"enable": param.Int.Min(0), "ebtables": param.Bool,
		"policy_in": policy, "policy_out": policy, "policy_forward": param.Enum("ACCEPT", "DROP"),
		"log_ratelimit": param.Properties{Default: "enable", Keys: param.Set{
			"enable": param.Bool.Required(), "burst": param.Int.Min(0), "rate": param.Match(`[1-9][0-9]*/(second|minute|hour|day)`),
		}}.Spec(),
	}
)

// permissions is who may read and who may change one firewall file.
type permissions struct{ audit, modify api.Permission }

var digestParam = param.String.MaxLength(64)

func (s *State) optionRoutes(path string, options param.Set, may permissions) []api.Route {
	return []api.Route{
		api.On("GET "+path+"/options", nil, may.audit, func(c *api.Call) (any, error) { return s.fileOfCall(c).describeOptions(options), nil }),
		api.On("PUT "+path+"/options", options.With(param.Set{"delete": param.ConfigID.List(), "digest": digestParam}), may.modify,
			func(c *api.Call) (any, error) { return nil, s.setOptions(c, options) }),
	}
}

func (s *State) fileRoutes(path string, options param.Set, may permissions) []api.Route {
	return slices.Concat(
		s.optionRoutes(path, options, may),
		[]api.Route{api.On("GET "+path+"/refs", param.Set{"type": param.Enum("alias", "ipset")}, may.audit, s.listRefs)},
		(&ruleAPI{s}).routes(path+"/rules", may), (&ipSetAPI{s}).routes(path+"/ipset", may), (&aliasAPI{s}).routes(path+"/aliases", may),
	)
}

func (f *file) describeOptions(known param.Set) reply.Object {
	return f.options.AddTo(reply.Object{"digest": digest(f.options)}, known)
}

func (s *State) setOptions(c *api.Call, known param.Set) error {
	f := s.fileOfCall(c)
	if err := conf.CheckUnmodified(c.Text("digest"), digest(f.options)); err != nil {
		return err
	}
	options := maps.Clone(f.options)
	for _, name := range c.List("delete") {
		if _, ok := known[name]; !ok {
			return reply.BadParam("delete", "no such option '%s'", name)
		}
		delete(options, name)
	}
	maps.Copy(options, c.Given(known))
	f.options = options
	return nil
}

func (s *State) listRefs(c *api.Call) (any, error) {
	refs := []reply.Object{}
	add := func(kind, scope, name, ref, comment string) {
		if !c.Has("type") || c.Text("type") == kind {
			o := reply.Object{"type": kind, "scope": scope, "name": name, "ref": ref}
			reply.SetText(o, "comment", comment)
			refs = append(refs, o)
		}
	}
	for _, scope := range []string{"dc", "guest"} {
		for _, f := range s.visibleFiles(c, scope+"/") {
			for _, name := range conf.SortedKeys(f.ipsets) {
				add("ipset", scope, name, "+"+name, f.ipsets[name].comment)
			}
			for _, name := range conf.SortedKeys(f.aliases) {
				add("alias", scope, name, name, f.aliases[name]["comment"])
			}
		}
	}
	return refs, nil
}
