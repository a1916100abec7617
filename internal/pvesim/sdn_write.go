package pvesim

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// sdnPlugin is one type of section, such as an EVPN zone.
type sdnPlugin struct {
	required, optional string // option names, separated by spaces
}

// sdnCheck vets a section that is about to be stored, and may complete it.
type sdnCheck func(id string, section config) error

// lockedSDN runs a change unless somebody else holds the global lock. With no lock held, any token passes.
func (c *call) lockedSDN(failurePrefix string, change func() error) error {
	if held := c.sdn.lockToken; held != "" && held != c.text("lock-token") {
		return sdnDied("Network/SDN", 291, "%s: invalid lock token provided!", failurePrefix)
	}
	if err := change(); err != nil {
		return fail("%s: %s", failurePrefix, err)
	}
	return nil
}

// sdnSection applies the call's options to a copy of a section, if its type knows them.
func (c *call) sdnSection(old config, options param.Set, plugin sdnPlugin) (config, error) {
	required := strings.Fields(plugin.required)
	known := param.Set{}
	for _, name := range slices.Concat(required, strings.Fields(plugin.optional)) {
		known[name] = options[name]
	}
	for _, name := range sortedKeys(c.given(options)) {
		if _, ok := known[name]; !ok {
			return nil, fail("unexpected property '%s'", name)
		}
	}
	section, err := c.edited(old, known, required...)
	if err != nil {
		return nil, err
	}
	for _, name := range required {
		if section[name] == "" {
			return nil, fail("missing value for required option '%s'", name)
		}
	}
	return section, nil
}

func (c *call) createSDN(kind, id string, section config, check sdnCheck) error {
	return c.lockedSDN("create sdn "+kind+" object failed", func() error {
		if c.sdn.staged[kind][id] != nil {
			return fail("sdn %s object ID '%s' already defined", kind, id)
		}
		return c.stageSDN(kind, id, section, check)
	})
}

func (c *call) updateSDN(kind string, options param.Set, plugins map[string]sdnPlugin, check sdnCheck) error {
	return c.lockedSDN("update sdn "+kind+" object failed", func() error {
		id, sections := c.text(kind), c.sdn.staged[kind]
		if err := checkUnmodified(c.text("digest"), digest(sections)); err != nil {
			return err
		}
		if sections[id] == nil {
			return sdnMissing(kind, id)
		}
		section, err := c.sdnSection(sections[id], options, plugins[sections[id]["type"]])
		if err != nil {
			return err
		}
		return c.stageSDN(kind, id, section, check)
	})
}

func (c *call) stageSDN(kind, id string, section config, check sdnCheck) error {
	if err := check(id, section); err != nil {
		return err
	}
	c.sdn.staged[kind][id] = section
	return nil
}

// deleteSDN takes the reason why the section must stay, if there is one.
func (c *call) deleteSDN(kind string, inUse error) error {
	return c.lockedSDN("delete sdn "+kind+" object failed", func() error {
		id := c.text(kind)
		if c.sdn.staged[kind][id] == nil {
			return sdnMissing(kind, id)
		}
		if inUse == nil {
			delete(c.sdn.staged[kind], id)
		}
		return inUse
	})
}
