package node

import (
	"context"
	"maps"

	"terraform-provider-pve/internal/client/proxmox"
	built "terraform-provider-pve/internal/pve/template"
)

// answersTo tells whether a name or a ref means this VM. Of the copies that pve_k8s_template
// builds, only the current ones count.
func answersTo(name string, id int, settings proxmox.Settings) bool {
	mark, marked := built.ReadMark(settings["description"], id)
	if marked && mark.Stage != built.Ready {
		return false
	}
	return settings["name"] == name || marked && built.Ref(mark.Name, mark.Content) == name
}

// contentFingerprint is the same for every copy of a built template, under any name.
func contentFingerprint(content string) string { return "content/" + content }

// fingerprints are those of a template's copies. One that is still to be built has only what its ref tells.
func (s *Service) fingerprints(ctx context.Context, name string) ([]string, error) {
	if s.templatePlanned(name) {
		if _, content, isRef := built.ParseRef(name); isRef {
			return []string{contentFingerprint(content)}, nil
		}
		return nil, nil
	}
	copies, err := s.findTemplate(ctx, name)
	fingerprints := make([]string, len(copies))
	for i, t := range copies {
		fingerprints[i] = t.fingerprint()
	}
	return fingerprints, err
}

// ExpectTemplate notes a template that this plan builds or renews, so that nodes may name it.
func (s *Service) ExpectTemplate(name string, outcome built.Outcome) {
	s.planned.templates.Store(name, outcome)
}

func (s *Service) plannedTemplate(ref string) (built.Outcome, bool) {
	name, _, _ := built.ParseRef(ref)
	stored, _ := s.planned.templates.Load(name)
	outcome, planned := stored.(built.Outcome)
	return outcome, planned
}

// TemplateBuilt makes nodes look afresh for a template, and at the VMs that are or were its copies.
func (s *Service) TemplateBuilt(name string, ids []int) {
	s.planned.templates.Delete(name)
	for _, id := range ids {
		s.configs.forget(id)
	}
	s.listings.forget(struct{}{})
	s.templates.mu.Lock()
	defer s.templates.mu.Unlock()
	clear(s.templates.entries)
}

func (s *Service) templatePlanned(ref string) bool {
	_, planned := s.plannedTemplate(ref)
	return planned
}

// withPlannedTemplate puts off the checks that need a template which is not built yet.
func (s *Service) withPlannedTemplate(spec Spec, unknown Unknown) Unknown {
	if !s.templatePlanned(spec.Template) {
		return unknown
	}
	more := Unknown{}
	maps.Copy(more, unknown)
	more["template"] = true
	return more
}
