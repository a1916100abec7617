package pvesim

import "terraform-provider-pve/internal/pvesim/param"

var (
	sdnControllerOptions = param.Set{
		"asn": param.Int.Min(0).Max(1<<32 - 1), "peers": param.IP.List(), "node": param.Node, "loopback": param.String,
		"ebgp": param.Bool, "ebgp-multihop": param.Int, "bgp-multipath-as-path-relax": param.Bool,
	}
	sdnControllerPlugins = map[string]sdnPlugin{
		"evpn": {required: "asn peers"},
		"bgp":  {required: "node asn peers", optional: "ebgp ebgp-multihop loopback bgp-multipath-as-path-relax"},
	}
)

func sdnControllerRoutes() []route {
	const all, one = sdnPath + "/controllers", sdnPath + "/controllers/{controller}"
	types, allocate := param.Enum(sortedKeys(sdnControllerPlugins)...), needs("/sdn/controllers", "SDN.Allocate")
	create := param.Set{"type": types.Required(), sdnController: param.Match(`[a-zA-Z][a-zA-Z0-9_-]*[a-zA-Z0-9]`).MaxLength(64).Required()}
	return []route{
		{"GET " + all, sdnViews.With(param.Set{"type": types}), nil, listSDNControllers},
		{"POST " + all, sdnControllerOptions.With(sdnToken, create), allocate, createSDNController},
		{"GET " + one, sdnViews, needs("/sdn/controllers/{controller}", "SDN.Allocate"), readingSDN(sdnController, sdnControllerOptions)},
		{"PUT " + one, sdnControllerOptions.With(sdnEdit), allocate, updateSDNController},
		{"DELETE " + one, sdnToken, allocate, deleteSDNController},
	}
}

func listSDNControllers(c *call) (any, error) {
	return c.listSDN(c.sdnView(sdnController, sdnControllerOptions), func(id string) string { return "/sdn/controllers/" + id }), nil
}

func createSDNController(c *call) (any, error) {
	section, err := c.sdnSection(config{"type": c.text("type")}, sdnControllerOptions, sdnControllerPlugins[c.text("type")])
	if err != nil {
		return nil, err
	}
	return nil, c.createSDN(sdnController, c.text(sdnController), section, c.checkSDNController)
}

func updateSDNController(c *call) (any, error) {
	return nil, c.updateSDN(sdnController, sdnControllerOptions, sdnControllerPlugins, c.checkSDNController)
}

func (c *call) checkSDNController(id string, controller config) error {
	if controller["type"] == "evpn" && c.sdn.staged.find(sdnController, "type", "evpn", id) != "" {
		return sdnDied("Network/SDN/Controllers/EvpnPlugin", 491, "only 1 global evpn controller can be defined")
	}
	return nil
}

func deleteSDNController(c *call) (any, error) {
	var inUse error
	if zone := c.sdn.staged.find(sdnZone, sdnController, c.text(sdnController), ""); zone != "" {
		inUse = sdnDied("Network/SDN/Controllers/EvpnPlugin", 476, "controller %s is used by %s", c.text(sdnController), zone)
	}
	return nil, c.deleteSDN(sdnController, inUse)
}
