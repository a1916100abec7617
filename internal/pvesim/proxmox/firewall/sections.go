package firewall

import (
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// sectionKind tells security groups from IP sets, which are listed, made and renamed alike.
type sectionKind struct {
	key, noun string
	of        func(*file) map[string]*namedList
}

var (
	securityGroups = sectionKind{"group", "Security group", func(f *file) map[string]*namedList { return f.groups }}
	ipSets         = sectionKind{"name", "IPSet", func(f *file) map[string]*namedList { return f.ipsets }}
)

func (s *State) sectionIndex(c *api.Call, k sectionKind) []conf.Section {
	var entries []conf.Section
	sections := k.of(s.fileOfCall(c))
	for _, name := range conf.SortedKeys(sections) {
		entries = append(entries, withoutBlanks(conf.Section{k.key: name, "comment": sections[name].comment}))
	}
	return entries
}

func (s *State) createSection(c *api.Call, k sectionKind) (any, error) {
	sections, name, old := k.of(s.fileOfCall(c)), c.Text(k.key), c.Text("rename")
	section := &namedList{}
	if old != "" {
		if err := conf.CheckUnmodified(c.Text("digest"), digest(s.sectionIndex(c, k)...)); err != nil {
			return nil, err
		}
		if section = sections[old]; section == nil {
			return nil, reply.BadParam(k.key, "%s '%s' does not exist", k.noun, old)
		}
		if sections[name] != nil && name != old {
			return nil, reply.BadParam(k.key, "%s '%s' does already exist", k.noun, name)
		}
		delete(sections, old)
	} else if sections[name] != nil {
		return nil, reply.BadParam(k.key, "%s '%s' already exists", k.noun, name)
	}
	if c.Has("comment") {
		section.comment = storedComment(c.Text("comment"))
	}
	// Names are read back in lower case, and of two that then agree, the one written in lower case stays.
	if name = strings.ToLower(name); sections[name] == nil {
		sections[name] = section
	}
	return nil, nil
}
