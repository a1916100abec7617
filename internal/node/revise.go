package node

import (
	"cmp"
	"context"
	"slices"
)

// revise returns the node under a new spec, with nothing done to its VM. Naming the same template
// or cloud-init in another way does not outdate it.
func (s *Service) revise(ctx context.Context, n Node, spec Spec, reach Reach) (*Node, error) {
	if n.Record.takesAsBaseline(spec) {
		// The template may be long gone. If it is not, it may later be named in another way.
		fingerprint := ""
		if fingerprints, _ := s.fingerprints(ctx, spec.Template); len(fingerprints) > 0 {
			fingerprint = fingerprints[0]
		}
		n.Record.rebase(spec, fingerprint)
	}
	if spec.Template != n.Record.Template && spec.Template != n.Spec.Template {
		fingerprints, err := s.fingerprints(ctx, spec.Template)
		if err != nil {
			return nil, err
		}
		if slices.Contains(fingerprints, n.Record.TemplateID) {
			n.Record.Template = spec.Template
		}
	}
	s.noteUpgradeInPlace(ctx, &n, spec, reach)
	if n.Record.sameCloudInit(spec) {
		n.Record.Revision = spec.CloudInit.Revision
		if n.Record.Recovered {
			n.Record.CloudInit, n.Record.Recovered = n.Record.digest(spec), false
		}
		n.Record.noteInputs(spec)
	}
	n.Spec, n.Spec.Settings = spec, spec.Settings.keepingSizesOf(n.Spec.Settings)
	if n.Record.Version == "" && !n.Outdated() {
		n.Record.Version = spec.Bootstrap.Version
	}
	return &n, nil
}

// keepingSizesOf fills in the sizes that are unset, and so stay as they are.
func (s Settings) keepingSizesOf(before Settings) Settings {
	s.Cores, s.MemoryMiB = cmp.Or(s.Cores, before.Cores), cmp.Or(s.MemoryMiB, before.MemoryMiB)
	s.DiskMiB, s.Storage = cmp.Or(s.DiskMiB, before.DiskMiB), cmp.Or(s.Storage, before.Storage)
	return s
}

// resetting makes an attribute that was just removed from the configuration go back to its default.
func (s Settings) resetting(before Settings) Settings {
	if s.Tags == nil && before.Tags != nil {
		s.Tags = []string{}
	}
	if s.PCIMappings == nil && before.PCIMappings != nil {
		s.PCIMappings = []string{}
	}
	if s.Description == nil && before.Description != nil {
		s.Description = new("")
	}
	if s.Protection == nil && before.Protection != nil {
		s.Protection = new(false)
	}
	if s.StartOnBoot == nil && before.StartOnBoot != nil {
		s.StartOnBoot = new(true)
	}
	if s.Agent == nil && before.Agent != nil {
		s.Agent = new(true)
	}
	return s
}
