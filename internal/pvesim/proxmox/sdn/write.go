package sdn

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// sectionType is one type of section, such as an EVPN zone.
type sectionType struct {
	required, optional string // option names, separated by spaces
}

// sectionCheck vets a section that is about to be stored, and may complete it.
type sectionCheck func(c *api.Call, id string, section conf.Section) error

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
func editSection(c *api.Call, old conf.Section, options param.Set, plugin sectionType) (conf.Section, error) {
	required := strings.Fields(plugin.required)
	known := param.Set{}
	for _, name := range slices.Concat(required, strings.Fields(plugin.optional)) {
		known[name] = options[name]
	}
	for _, name := range conf.SortedKeys(c.Given(options)) {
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

func (s *State) create(c *api.Call, kind, id string, section conf.Section, check sectionCheck) error {
	return s.withLock(c, "create sdn "+kind+" object failed", func() error {
		if s.staged[kind][id] != nil {
			return reply.Fail("sdn %s object ID '%s' already defined", kind, id)
		}
		return s.stage(c, kind, id, section, check)
	})
}

func (s *State) update(c *api.Call, kind string, options param.Set, plugins map[string]sectionType, check sectionCheck) error {
	return s.withLock(c, "update sdn "+kind+" object failed", func() error {
		id, sections := c.Text(kind), s.staged[kind]
		if err := conf.CheckUnmodified(c.Text("digest"), conf.Digest(sections)); err != nil {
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

func (s *State) stage(c *api.Call, kind, id string, section conf.Section, check sectionCheck) error {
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
