package sdn

import (
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
)

// controllerAPI serves /cluster/sdn/controllers.
type controllerAPI struct{ SDN *State }

var (
	controllerOptions = param.Set{
		"asn": param.Int.Min(0).Max(1<<32 - 1), "peers": param.IP.List(), "node": param.Node, "loopback": param.String,
		"ebgp": param.Bool, "ebgp-multihop": param.Int, "bgp-multipath-as-path-relax": param.Bool,
	}
	controllerPlugins = map[string]sectionType{
		"evpn": {required: "asn peers"},
		"bgp":  {required: "node asn peers", optional: "ebgp ebgp-multihop loopback bgp-multipath-as-path-relax"},
	}
)

func (s *controllerAPI) routes() []api.Route {
	const all, one = basePath + "/controllers", basePath + "/controllers/{controller}"
	types, allocate := param.Enum(conf.SortedKeys(controllerPlugins)...), api.Needs("/sdn/controllers", "SDN.Allocate")
	create := param.Set{"type": types.Required(), kindController: param.Match(`[a-zA-Z][a-zA-Z0-9_-]*[a-zA-Z0-9]`).MaxLength(64).Required()}
	return []api.Route{
		api.On("GET "+all, viewParams.With(param.Set{"type": types}), nil, s.listControllers),
		api.On("POST "+all, controllerOptions.With(tokenParam, create), allocate, s.createController),
		api.On("GET "+one, viewParams, api.Needs("/sdn/controllers/{controller}", "SDN.Allocate"), s.SDN.readHandler(kindController, controllerOptions)),
		api.On("PUT "+one, controllerOptions.With(editParams), allocate, s.updateController),
		api.On("DELETE "+one, tokenParam, allocate, s.deleteController),
	}
}

func (s *controllerAPI) listControllers(c *api.Call) (any, error) {
	return visibleEntries(c, s.SDN.view(c, kindController, controllerOptions), func(id string) string { return "/sdn/controllers/" + id }), nil
}

func (s *controllerAPI) createController(c *api.Call) (any, error) {
	section, err := editSection(c, conf.Section{"type": c.Text("type")}, controllerOptions, controllerPlugins[c.Text("type")])
	if err != nil {
		return nil, err
	}
	return nil, s.SDN.create(c, kindController, c.Text(kindController), section, s.checkController)
}

func (s *controllerAPI) updateController(c *api.Call) (any, error) {
	return nil, s.SDN.update(c, kindController, controllerOptions, controllerPlugins, s.checkController)
}

func (s *controllerAPI) checkController(_ *api.Call, id string, controller conf.Section) error {
	if controller["type"] == "evpn" && s.SDN.staged.find(kindController, "type", "evpn", id) != "" {
		return perlError("Network/SDN/Controllers/EvpnPlugin", 491, "only 1 global evpn controller can be defined")
	}
	return nil
}

func (s *controllerAPI) deleteController(c *api.Call) (any, error) {
	var inUse error
	if zone := s.SDN.staged.find(kindZone, kindController, c.Text(kindController), ""); zone != "" {
		inUse = perlError("Network/SDN/Controllers/EvpnPlugin", 476, "controller %s is used by %s", c.Text(kindController), zone)
	}
	return nil, s.SDN.remove(c, kindController, inUse)
}
