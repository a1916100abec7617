// Package firewall keeps and checks the firewalls of the datacenter, the hosts and the VMs. It filters no traffic.
package firewall

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
)

// Routes lists the operations.
func (s *State) Routes() []api.Route {
	const groups = "/cluster/firewall/groups"
	datacenter := permissions{api.Needs("/", "Sys.Audit"), api.Needs("/", "Sys.Modify")}
	host := permissions{api.Needs("/nodes/{node}", "Sys.Audit"), api.Needs("/nodes/{node}", "Sys.Modify")}
	name, rules := nameParam.MaxLength(18), &ruleAPI{s}
	return slices.Concat(
		s.optionRoutes(api.NodePath+"/firewall", hostOptions, host), rules.routes(api.NodePath+"/firewall/rules", host),
		s.fileRoutes(api.VMPath+"/firewall", vmOptions, permissions{api.OnVM("VM.Audit"), api.OnVM("VM.Config.Network")}),
		s.fileRoutes("/cluster/firewall", datacenterOptions, datacenter),
		rules.routes(groups+"/{group}", datacenter),
		[]api.Route{
			api.On("GET "+groups, nil, nil, func(c *api.Call) (any, error) { return withDigest(s.sectionIndex(c, securityGroups)), nil }),
			api.On("POST "+groups, param.Set{
				"group": name.Required(), "rename": name, "comment": param.String, "digest": digestParam,
			}, datacenter.modify, func(c *api.Call) (any, error) { return s.createSection(c, securityGroups) }),
			api.On("DELETE "+groups+"/{group}", nil, datacenter.modify, rules.deleteSecurityGroup),
		},
	)
}
