package pvesim

import (
	"maps"

	"terraform-provider-pve/internal/pvesim/param"
)

// sdnView is the sections of a kind as the call asks for them: staged, running, or compared.
func (c *call) sdnView(kind string, options param.Set) map[string]object {
	staged, running := c.sdn.staged[kind], c.sdn.running[kind]
	view := map[string]object{}
	switch {
	case c.flag("pending"):
		for _, sections := range []map[string]config{running, staged} {
			for id := range sections {
				view[id] = sdnPending(options, running[id], staged[id])
			}
		}
	case c.flag("running"):
		for id, section := range running {
			view[id] = section.addTo(object{"digest": nil}, options)
		}
	default:
		for id, section := range staged {
			view[id] = section.addTo(object{"digest": digest(staged)}, options)
		}
	}
	for id, o := range view {
		o[kind] = id
	}
	return view
}

// sdnPending shows the running values, with what an apply would change under "pending".
func sdnPending(options param.Set, running, staged config) object {
	o, pending := running.addTo(object{"digest": nil}, options), object{}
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
		if key == "type" || key == sdnVNet {
			o[key] = value
		} else if old, had := running[key]; !had || old != value {
			pending[key] = typed(options, key, value)
		}
	}
	o["pending"] = pending
	return o
}

func (s *sdnState) hasPendingChanges() bool {
	for kind, staged := range s.staged {
		if !maps.EqualFunc(staged, s.running[kind], maps.Equal[config, config]) {
			return true
		}
	}
	return false
}

// listSDN leaves out what the user may not see, and other types than the one asked for.
func (c *call) listSDN(view map[string]object, aclPath func(id string) string) []object {
	list := []object{}
	for _, id := range sortedKeys(view) {
		if c.may(aclPath(id), "SDN.Audit", "SDN.Allocate") && (!c.has("type") || view[id]["type"] == c.text("type")) {
			list = append(list, view[id])
		}
	}
	return list
}

func readingSDN(kind string, options param.Set) func(*call) (any, error) {
	return func(c *call) (any, error) {
		if o, ok := c.sdnView(kind, options)[c.text(kind)]; ok {
			return o, nil
		}
		return nil, sdnMissing(kind, c.text(kind))
	}
}
