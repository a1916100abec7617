package pvesim

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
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

// call is a request in its handler.
type call struct {
	*job
	entry  *host // the host that the client connected to
	params url.Values
	upload string // the temporary file of a multipart request
}

func (c *call) has(name string) bool    { return len(c.params[name]) > 0 }
func (c *call) text(name string) string { return strings.Join(c.params[name], ",") }
func (c *call) flag(name string) bool   { return c.text(name) == "1" }
func (c *call) number(name string) int  { return atoi(c.text(name)) }
func (c *call) vmid() int               { return c.number("vmid") }

func (c *call) list(name string) []string { return param.Split(c.text(name)) }

func (c *call) numberOr(name string, fallback int) int {
	if !c.has(name) {
		return fallback
	}
	return c.number(name)
}

// given picks the parameters that belong to a set.
func (c *call) given(set param.Set) config {
	values := config{}
	for name := range c.params {
		if _, ok := set[name]; ok {
			values[name] = c.text(name)
		}
	}
	return values
}

// atoi reads a number that has been checked. Absent is 0.
func atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// setText adds a key unless its value is empty.
func setText(o object, key, value string) {
	if value != "" {
		o[key] = value
	}
}

// typed turns a stored value into a JSON number where its schema says that it is one.
func typed(set param.Set, key, value string) any {
	if kind := set[key].Type; kind == "boolean" || kind == "integer" {
		return atoi(value)
	}
	return value
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
