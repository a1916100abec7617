// Package sdn serves /cluster/sdn: the staged and the running config, and how far each host has applied it.
package sdn

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

const basePath = "/cluster/sdn"

// The kinds of SDN object. Each of the first four is also the name of its id parameter.
const (
	kindController = "controller"
	kindZone       = "zone"
	kindVNet       = "vnet"
	kindSubnet     = "subnet"
	kindPrefixList = "prefix-list"
	kindRouteMap   = "route-map"
)

// sectionsByKind holds sections by kind and id. A stored section is replaced, never changed.
type sectionsByKind map[string]map[string]param.Section

// State is what has been written, and what was last applied.
type State struct {
	Cluster *cluster.Cluster

	staged, running sectionsByKind
	version         int // counts the applies
	lockToken       string
	hosts           map[*cluster.Host]*hostState
}

func New(c *cluster.Cluster) *State {
	empty := sectionsByKind{kindController: {}, kindZone: {}, kindVNet: {}, kindSubnet: {}, kindPrefixList: {}, kindRouteMap: {}}
	return &State{Cluster: c, staged: empty, running: empty.clone(), hosts: map[*cluster.Host]*hostState{}}
}

func (c sectionsByKind) clone() sectionsByKind {
	copied := sectionsByKind{}
	for kind, sections := range c {
		copied[kind] = maps.Clone(sections)
	}
	return copied
}

// find returns the first id of a kind, other than except, whose section has the value.
func (c sectionsByKind) find(kind, key, value, except string) string {
	for _, id := range param.SortedKeys(c[kind]) {
		if id != except && c[kind][id][key] == value {
			return id
		}
	}
	return ""
}

var (
	tokenParam = param.Set{"lock-token": param.String.Since(9)}
	editParams = tokenParam.With(param.Set{"digest": param.String.MaxLength(64), "delete": param.ConfigID.List().MaxLength(4096)})
	viewParams = param.Set{"pending": param.Bool, "running": param.Bool}
)

func index(c *api.Call) (any, error) {
	list := []reply.Object{{"id": "vnets"}, {"id": "zones"}, {"id": "controllers"}, {"id": "ipams"}, {"id": "dns"}}
	if c.Release >= 9 {
		list = append(list, reply.Object{"id": "fabrics"})
	}
	return list, nil
}

func missingError(kind, id string) error {
	if kind == kindVNet || kind == kindSubnet {
		return reply.Fail("sdn %s '%s' does not exist", kind, id)
	}
	return reply.Fail("sdn '%s' does not exist", id)
}

// perlError is a failure to which Perl has added where it happened.
func perlError(module string, line int, format string, args ...any) error {
	return reply.Fail("%s at /usr/share/perl5/PVE/%s.pm line %d.", reply.Fail(format, args...), module, line)
}

// checkName checks the id of a new zone or VNet, which 8 does by a format and 9 by the schema. Other kinds pass.
func checkName(c *api.Call, kind string) error {
	id := c.Text(kind)
	spec := param.Match(`[a-zA-Z][a-zA-Z0-9]*[a-zA-Z0-9]`).MaxLength(8)
	problems := param.Set{kind: spec}.Check(map[string][]string{kind: {id}}, c.Release)
	switch {
	case len(problems) == 0, kind != kindZone && kind != kindVNet:
		return nil
	case c.Release >= 9:
		return reply.BadParams(problems)
	case strings.Contains(problems[kind], "regex"):
		return reply.BadParam(kind, "invalid format - %s ID '%s' contains illegal characters\n", kind, id)
	}
	return reply.BadParam(kind, "invalid format - %s ID '%s' can't be more length than 8 characters\n", kind, id)
}

// checkVXLANRange applies the bounds that release 9 added to the schema, for the kinds that have a VXLAN id.
func checkVXLANRange(c *api.Call, kind string) error {
	name := map[string]string{kindZone: "vrf-vxlan", kindVNet: "tag"}[kind]
	if c.Release < 9 || name == "" || !c.Has(name) {
		return nil
	}
	bounds := param.Set{name: param.Int.Min(1).Max(1<<24 - 1)}
	if problems := bounds.Check(map[string][]string{name: c.Params[name]}, c.Release); len(problems) > 0 {
		return reply.BadParams(problems)
	}
	return nil
}

func (s *State) Routes() []api.Route {
	apply, controllers, zones := &applyAPI{s}, &controllerAPI{s}, &zoneAPI{s}
	vnets, subnets, filters := &vnetAPI{s}, &subnetAPI{s}, &filterAPI{s}
	return slices.Concat(
		[]api.Route{api.On("GET "+basePath, nil, api.Needs("/sdn", "SDN.Audit"), index)},
		apply.routes(), controllers.routes(), zones.routes(), vnets.routes(), subnets.routes(), filters.routes(),
	)
}
