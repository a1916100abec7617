package sdn

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// view is the sections of a kind as the call asks for them: staged, running, or compared.
func (s *State) view(c *api.Call, kind string, options param.Set) map[string]reply.Object {
	staged, running := s.staged[kind], s.running[kind]
	view := map[string]reply.Object{}
	switch {
	case c.Flag("pending"):
		for _, sections := range []map[string]param.Section{running, staged} {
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
			view[id] = section.AddTo(reply.Object{"digest": param.Digest(staged)}, options)
		}
	}
	for id, o := range view {
		o[kind] = id
	}
	return view
}

// pendingView shows the running values, with what an apply would change under "pending".
func pendingView(options param.Set, running, staged param.Section) reply.Object {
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
			pending[key] = param.Typed(options, key, value)
		}
	}
	o["pending"] = pending
	return o
}

func (s *State) hasPendingChanges() bool {
	for kind, staged := range s.staged {
		if !maps.EqualFunc(staged, s.running[kind], maps.Equal[param.Section, param.Section]) {
			return true
		}
	}
	return false
}

// visibleEntries leaves out what the user may not see, and other types than the one asked for.
func visibleEntries(c *api.Call, view map[string]reply.Object, aclPath func(id string) string) []reply.Object {
	list := []reply.Object{}
	for _, id := range param.SortedKeys(view) {
		if c.May(aclPath(id), "SDN.Audit", "SDN.Allocate") && (!c.Has("type") || view[id]["type"] == c.Text("type")) {
			list = append(list, view[id])
		}
	}
	return list
}

func (s *State) listHandler(kind string, options param.Set, aclPrefix string) api.Handler {
	return func(c *api.Call) (any, error) {
		return visibleEntries(c, s.view(c, kind, options), func(id string) string { return aclPrefix + id }), nil
	}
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

// sectionType is one type of section, such as an EVPN zone.
type sectionType struct {
	required, optional string // option names, separated by spaces
}

// sectionCheck vets a section that is about to be stored, and may complete it.
type sectionCheck func(c *api.Call, id string, section param.Section) error

// withLock runs a change unless somebody else holds the global lock. With no lock held, any token passes.
func (s *State) withLock(c *api.Call, failurePrefix string, change func() error) error {
	if held := s.lockToken; held != "" && held != c.Text("lock-token") {
		return perlError("Network/SDN", 291, "%s: invalid lock token provided!", failurePrefix)
	}
	if err := change(); err != nil {
		return reply.Fail("%s: %s", failurePrefix, err)
	}
	return nil
}

// editSection applies the call's options to a copy of a section, if its type knows them.
func editSection(c *api.Call, old param.Section, options param.Set, plugin sectionType) (param.Section, error) {
	required := strings.Fields(plugin.required)
	known := param.Set{}
	for _, name := range slices.Concat(required, strings.Fields(plugin.optional)) {
		known[name] = options[name]
	}
	for _, name := range param.SortedKeys(c.Given(options)) {
		if _, ok := known[name]; !ok {
			return nil, reply.Fail("unexpected property '%s'", name)
		}
	}
	section, err := c.EditSection(old, known, required...)
	if err != nil {
		return nil, err
	}
	for _, name := range required {
		if section[name] == "" {
			return nil, reply.Fail("missing value for required option '%s'", name)
		}
	}
	return section, nil
}

// createHandler serves the kinds whose id is the parameter of the kind's name. A VNet's type may be left out.
func (s *State) createHandler(kind string, options param.Set, plugins map[string]sectionType, check sectionCheck) api.Handler {
	return func(c *api.Call) (any, error) {
		typeName := cmp.Or(c.Text("type"), kind)
		section, err := editSection(c, param.Section{"type": typeName}, options, plugins[typeName])
		if err = reply.FirstError(checkName(c, kind), checkVXLANRange(c, kind), err); err != nil {
			return nil, err
		}
		return nil, s.create(c, kind, c.Text(kind), section, check)
	}
}

func (s *State) create(c *api.Call, kind, id string, section param.Section, check sectionCheck) error {
	return s.withLock(c, "create sdn "+kind+" object failed", func() error {
		if s.staged[kind][id] != nil {
			return reply.Fail("sdn %s object ID '%s' already defined", kind, id)
		}
		return s.stage(c, kind, id, section, check)
	})
}

func (s *State) updateHandler(kind string, options param.Set, plugins map[string]sectionType, check sectionCheck) api.Handler {
	return func(c *api.Call) (any, error) {
		if err := checkVXLANRange(c, kind); err != nil {
			return nil, err
		}
		return nil, s.withLock(c, "update sdn "+kind+" object failed", func() error {
			id, sections := c.Text(kind), s.staged[kind]
			if err := param.CheckUnmodified(c.Text("digest"), param.Digest(sections)); err != nil {
				return err
			}
			if sections[id] == nil {
				return missingError(kind, id)
			}
			section, err := editSection(c, sections[id], options, plugins[sections[id]["type"]])
			if err != nil {
				return err
			}
			return s.stage(c, kind, id, section, check)
		})
	}
}

func (s *State) stage(c *api.Call, kind, id string, section param.Section, check sectionCheck) error {
	if err := check(c, id, section); err != nil {
		return err
	}
	s.staged[kind][id] = section
	return nil
}

// remove takes the reason why the section must stay, if there is one.
func (s *State) remove(c *api.Call, kind string, inUse error) error {
	return s.withLock(c, "delete sdn "+kind+" object failed", func() error {
		id := c.Text(kind)
		if s.staged[kind][id] == nil {
			return missingError(kind, id)
		}
		if inUse == nil {
			delete(s.staged[kind], id)
		}
		return inUse
	})
}
