package sdn

import (
	"maps"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// view is the sections of a kind as the call asks for them: staged, running, or compared.
func (s *State) view(c *api.Call, kind string, options param.Set) map[string]reply.Object {
	staged, running := s.staged[kind], s.running[kind]
	view := map[string]reply.Object{}
	switch {
	case c.Flag("pending"):
		for _, sections := range []map[string]conf.Section{running, staged} {
			for id := range sections {
				view[id] = pendingView(options, running[id], staged[id])
			}
		}
	case c.Flag("running"):
		for id, section := range running {
			view[id] = section.AddTo(reply.Object{"digest": nil}, options)
		}
	default:
		for id, section := range staged {
			view[id] = section.AddTo(reply.Object{"digest": conf.Digest(staged)}, options)
		}
	}
	for id, o := range view {
		o[kind] = id
	}
	return view
}

// pendingView shows the running values, with what an apply would change under "pending".
func pendingView(options param.Set, running, staged conf.Section) reply.Object {
	o, pending := running.AddTo(reply.Object{"digest": nil}, options), reply.Object{}
	switch {
	case maps.Equal(running, staged):
		return o
	case staged == nil:
		o["state"], o["pending"] = "deleted", pending
		return o
	case running == nil:
		o["state"] = "new"
	default:
		o["state"] = "changed"
	}
	for key := range running {
		if _, kept := staged[key]; !kept {
			pending[key] = "deleted"
		}
	}
	for key, value := range staged {
		if key == "type" || key == kindVNet {
			o[key] = value
		} else if old, had := running[key]; !had || old != value {
			pending[key] = conf.Typed(options, key, value)
		}
	}
	o["pending"] = pending
	return o
}

func (s *State) hasPendingChanges() bool {
	for kind, staged := range s.staged {
		if !maps.EqualFunc(staged, s.running[kind], maps.Equal[conf.Section, conf.Section]) {
			return true
		}
	}
	return false
}

// visibleEntries leaves out what the user may not see, and other types than the one asked for.
func visibleEntries(c *api.Call, view map[string]reply.Object, aclPath func(id string) string) []reply.Object {
	list := []reply.Object{}
	for _, id := range conf.SortedKeys(view) {
		if c.May(aclPath(id), "SDN.Audit", "SDN.Allocate") && (!c.Has("type") || view[id]["type"] == c.Text("type")) {
			list = append(list, view[id])
		}
	}
	return list
}

func (s *State) readHandler(kind string, options param.Set) api.Handler {
	return func(c *api.Call) (any, error) {
		if o, ok := s.view(c, kind, options)[c.Text(kind)]; ok {
			return o, nil
		}
		return nil, missingError(kind, c.Text(kind))
	}
}

// onVNet finds the VNet's zone in the staged config, so one staged as deleted is gone in every view.
func (s *State) onVNet(handle api.Handler, privileges ...string) api.Handler {
	return func(c *api.Call) (any, error) {
		id := c.Text(kindVNet)
		if s.staged[kindVNet][id] == nil {
			return nil, missingError(kindVNet, id)
		}
		if err := c.Require(s.BridgeACLPath(id), privileges...); err != nil {
			return nil, err
		}
		return handle(c)
	}
}
