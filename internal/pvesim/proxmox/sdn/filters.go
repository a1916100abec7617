package sdn

import (
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
)

// filterAPI serves prefix lists and route maps.
type filterAPI struct{ SDN *State }

const (
	prefixListsPath = basePath + "/prefix-lists"
	routeMapsPath   = basePath + "/route-maps"
)

var (
	prefixListOptions = param.Set{"id": param.String.Required()}
	routeMapOptions   = param.Set{
		"route-map-id": param.String.Required(), "order": param.Int.Min(0).Required(), "action": param.Enum("permit", "deny").Required(),
	}
)

// routes can stage empty prefix lists and route map entries, which filter nothing.
func (s *filterAPI) routes() []api.Route {
	return []api.Route{
		api.On("GET "+prefixListsPath, viewParams, nil, s.listHandler(kindPrefixList, prefixListOptions)),
		api.On("POST "+prefixListsPath, prefixListOptions.With(tokenParam), api.Needs("/sdn/prefix-lists", "SDN.Allocate"), s.createPrefixList),
		api.On("GET "+routeMapsPath+"/entries", viewParams, nil, s.listHandler(kindRouteMap, routeMapOptions)),
		api.On("POST "+routeMapsPath+"/entries", routeMapOptions.With(tokenParam), api.Needs("/sdn/route-maps", "SDN.Allocate"), s.createRouteMapEntry),
	}
}

// IsFilterPath is true of the paths that came after the published schema of 9.1.
func IsFilterPath(path string) bool {
	return path == prefixListsPath || path == routeMapsPath+"/entries"
}

// listHandler leaves the id among the options, so that a new one's is under "pending".
func (s *filterAPI) listHandler(kind string, options param.Set) api.Handler {
	return func(c *api.Call) (any, error) {
		list := visibleEntries(c, s.SDN.view(c, kind, options), func(id string) string { return "/sdn/" + kind + "s/" + id })
		for _, o := range list {
			delete(o, kind)
		}
		return list, nil
	}
}

func (s *filterAPI) createPrefixList(c *api.Call) (any, error) {
	return nil, s.SDN.create(c, kindPrefixList, c.Text("id"), c.Given(prefixListOptions), func(*api.Call, string, conf.Section) error { return nil })
}

func (s *filterAPI) createRouteMapEntry(c *api.Call) (any, error) {
	id := c.Text("route-map-id") + "_" + c.Text("order")
	return nil, s.SDN.create(c, kindRouteMap, id, c.Given(routeMapOptions), func(*api.Call, string, conf.Section) error { return nil })
}
