package pvesim

import (
	"terraform-provider-pve/internal/pvesim/param"
)

const (
	prefixListsPath = sdnPath + "/prefix-lists"
	routeMapsPath   = sdnPath + "/route-maps"
)

var (
	prefixListOptions = param.Set{"id": param.String.Required()}
	routeMapOptions   = param.Set{
		"route-map-id": param.String.Required(), "order": param.Int.Min(0).Required(), "action": param.Enum("permit", "deny").Required(),
	}
)

// sdnFilterRoutes can stage empty prefix lists and route map entries, which filter nothing.
func sdnFilterRoutes() []route {
	return []route{
		{"GET " + prefixListsPath, sdnViews, nil, listingSDNFilters(sdnPrefixList, prefixListOptions)},
		{"POST " + prefixListsPath, prefixListOptions.With(sdnToken), needs("/sdn/prefix-lists", "SDN.Allocate"), createPrefixList},
		{"GET " + routeMapsPath + "/entries", sdnViews, nil, listingSDNFilters(sdnRouteMap, routeMapOptions)},
		{"POST " + routeMapsPath + "/entries", routeMapOptions.With(sdnToken), needs("/sdn/route-maps", "SDN.Allocate"), createRouteMapEntry},
	}
}

// isSDNFilter is true of the paths that came after the published schema of 9.1.
func isSDNFilter(path string) bool {
	return path == prefixListsPath || path == routeMapsPath+"/entries"
}

// listingSDNFilters leaves the id among the options, so that a new one's is under "pending".
func listingSDNFilters(kind string, options param.Set) func(*call) (any, error) {
	return func(c *call) (any, error) {
		list := c.listSDN(c.sdnView(kind, options), func(id string) string { return "/sdn/" + kind + "s/" + id })
		for _, o := range list {
			delete(o, kind)
		}
		return list, nil
	}
}

func createPrefixList(c *call) (any, error) {
	return nil, c.createSDN(sdnPrefixList, c.text("id"), c.given(prefixListOptions), func(string, config) error { return nil })
}

func createRouteMapEntry(c *call) (any, error) {
	id := c.text("route-map-id") + "_" + c.text("order")
	return nil, c.createSDN(sdnRouteMap, id, c.given(routeMapOptions), func(string, config) error { return nil })
}
