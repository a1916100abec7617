package pvesim

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

const sdnPath = "/cluster/sdn"

// The kinds of SDN object. Each of the first four is also the name of its id parameter.
const (
	sdnController = "controller"
	sdnZone       = "zone"
	sdnVNet       = "vnet"
	sdnSubnet     = "subnet"
	sdnPrefixList = "prefix-list"
	sdnRouteMap   = "route-map"
)

// sdnConfig holds sections by kind and id. A stored section is replaced, never changed.
type sdnConfig map[string]map[string]config

// sdnState is what has been written, and what was last applied.
type sdnState struct {
	staged, running sdnConfig
	version         int // counts the applies
	lockToken       string
}

func newSDNState() *sdnState {
	empty := sdnConfig{sdnController: {}, sdnZone: {}, sdnVNet: {}, sdnSubnet: {}, sdnPrefixList: {}, sdnRouteMap: {}}
	return &sdnState{staged: empty, running: empty.clone()}
}

func (c sdnConfig) clone() sdnConfig {
	copied := sdnConfig{}
	for kind, sections := range c {
		copied[kind] = maps.Clone(sections)
	}
	return copied
}

// find returns the first id of a kind, other than except, whose section has the value.
func (c sdnConfig) find(kind, key, value, except string) string {
	for _, id := range sortedKeys(c[kind]) {
		if id != except && c[kind][id][key] == value {
			return id
		}
	}
	return ""
}

var (
	sdnToken = param.Set{"lock-token": param.String.Since(9)}
	sdnEdit  = sdnToken.With(param.Set{"digest": param.String.MaxLength(64), "delete": param.ConfigID.List().MaxLength(4096)})
	sdnViews = param.Set{"pending": param.Bool, "running": param.Bool}
)

func sdnRoutes() []route {
	return slices.Concat(
		[]route{{"GET " + sdnPath, nil, needs("/sdn", "SDN.Audit"), sdnIndex}},
		sdnApplyRoutes(), sdnHostRoutes(), sdnControllerRoutes(), sdnZoneRoutes(), sdnVNetRoutes(), sdnSubnetRoutes(), sdnIPAMRoutes(),
		sdnFilterRoutes(),
	)
}

func sdnIndex(c *call) (any, error) {
	list := []object{{"id": "vnets"}, {"id": "zones"}, {"id": "controllers"}, {"id": "ipams"}, {"id": "dns"}}
	if c.release >= 9 {
		list = append(list, object{"id": "fabrics"})
	}
	return list, nil
}

func sdnMissing(kind, id string) error {
	if kind == sdnVNet || kind == sdnSubnet {
		return fail("sdn %s '%s' does not exist", kind, id)
	}
	return fail("sdn '%s' does not exist", id)
}

// sdnDied is a failure to which Perl has added where it happened.
func sdnDied(module string, line int, format string, args ...any) error {
	return fail("%s at /usr/share/perl5/PVE/%s.pm line %d.", fail(format, args...), module, line)
}

// checkSDNName checks the id of a new zone or VNet, which 8 does by a format and 9 by the schema.
func (c *call) checkSDNName(kind string) error {
	id := c.text(kind)
	spec := param.Match(`[a-zA-Z][a-zA-Z0-9]*[a-zA-Z0-9]`).MaxLength(8)
	problems := param.Set{kind: spec}.Check(map[string][]string{kind: {id}}, c.release)
	switch {
	case len(problems) == 0:
		return nil
	case c.release >= 9:
		return badParams(problems)
	case strings.Contains(problems[kind], "regex"):
		return badParam(kind, "invalid format - %s ID '%s' contains illegal characters\n", kind, id)
	}
	return badParam(kind, "invalid format - %s ID '%s' can't be more length than 8 characters\n", kind, id)
}

// checkVXLANRange applies the bounds that release 9 added to the schema.
func (c *call) checkVXLANRange(name string) error {
	if c.release < 9 || !c.has(name) {
		return nil
	}
	bounds := param.Set{name: param.Int.Min(1).Max(1<<24 - 1)}
	if problems := bounds.Check(map[string][]string{name: c.params[name]}, c.release); len(problems) > 0 {
		return badParams(problems)
	}
	return nil
}
