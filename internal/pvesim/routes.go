package pvesim

import (
	"net/url"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
	"terraform-provider-pve/internal/pvesim/published"
)

// route is one API operation.
type route struct {
	pattern string // "GET /nodes/{node}/qemu"
	params  param.Set
	// allow runs before the parameters are checked, and not for root. Nil lets every user in.
	allow  permission
	handle func(*call) (any, error)
}

// object is a JSON object of a reply. Proxmox adds, omits and retypes keys case by case.
type object = map[string]any

// counted is a reply that carries "total" beside "data".
type counted struct {
	data  any
	total int
}

const (
	nodePath    = "/nodes/{node}"
	vmPath      = nodePath + "/qemu/{vmid}"
	storagePath = nodePath + "/storage/{storage}"
)

// routeTable lists every operation. The first match wins.
func routeTable() []route {
	return slices.Concat(
		clusterRoutes(), resourceRoutes(), optionRoutes(), mappingRoutes(), hostRoutes(), taskRoutes(),
		statusRoutes(), createRoutes(), cloneRoutes(), configRoutes(), cloudInitRoutes(), diskRoutes(), snapshotRoutes(), freezeRoutes(),
		powerRoutes(), agentRoutes(), migrateRoutes(), destroyRoutes(), haRoutes(), replicationRoutes(),
		storageRoutes(), contentRoutes(), uploadRoutes(), downloadRoutes(), cephRoutes(),
		firewallRoutes(), sdnRoutes(),
		poolRoutes(), ticketRoutes(), userRoutes(), tokenRoutes(), groupRoutes(), roleRoutes(), aclRoutes(), realmRoutes(),
	)
}

// pathParams gives the format of a {placeholder}. One that is not listed takes any text.
var pathParams = param.Set{
	"node": param.Node, "vmid": param.VMID, "storage": param.StorageID, "poolid": param.PoolID,
	"userid": param.UserID, "tokenid": param.Match(param.Realm), "roleid": param.RoleID, "groupid": param.GroupID,
	"sid": param.HAResourceOrVMID, "group": param.ConfigID, "rule": param.ConfigID,
	"snapname": snapshotName, "pos": param.Int.Min(0), "cidr": ipSetAddress,
}

// findRoute returns the route, with the path's parameters among its own, and their values.
func (s *Server) findRoute(method, path string) (route, url.Values, bool) {
	if s.release < 9 && (strings.HasPrefix(path, haPath+"/rules") || isArming(path) || needsSDNLock(path) || isSDNFilter(path)) {
		return route{}, nil, false
	}
	segments := published.Segments(path)
	for _, r := range s.routes {
		pattern, ok := strings.CutPrefix(r.pattern, method+" ")
		if !ok {
			continue
		}
		if values, ok := published.Match(published.Segments(pattern), segments); ok {
			r.params = r.params.With()
			for name := range values {
				r.params[name] = pathParams[name]
			}
			return r, values, true
		}
	}
	return route{}, nil, false
}
