package inventory

import (
	"context"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/permission"
)

// answersTo tells whether a name or a ref means this VM. Of the copies that pve_k8s_template
// builds, only the current ones count.
func answersTo(name string, id int, settings proxmox.Settings) bool {
	mk, marked := mark.ReadTemplate(settings["description"], id)
	if marked && mk.Stage != mark.Ready {
		return false
	}
	return settings["name"] == name || marked && mark.TemplateRef(mk.Name, mk.Content) == name
}

// contentFingerprint is the same for every copy of a built template, under any name.
func contentFingerprint(content string) string { return "content/" + content }

// Fingerprints are those of a template's copies. One that is still to be built has only what its ref tells.
func (ts *Templates) Fingerprints(ctx context.Context, name string) ([]string, error) {
	if ts.IsPlanned(name) {
		if _, content, isRef := mark.ParseTemplateRef(name); isRef {
			return []string{contentFingerprint(content)}, nil
		}
		return nil, nil
	}
	copies, err := ts.Find(ctx, name)
	fingerprints := make([]string, len(copies))
	for i, t := range copies {
		fingerprints[i] = t.Fingerprint()
	}
	return fingerprints, err
}

// Expect notes a template that this plan builds or renews, so that nodes may name it.
func (ts *Templates) Expect(name string, outcome PlannedTemplate) {
	ts.expected.Store(name, outcome)
}

func (ts *Templates) Planned(ref string) (PlannedTemplate, bool) {
	name, _, _ := mark.ParseTemplateRef(ref)
	stored, _ := ts.expected.Load(name)
	outcome, planned := stored.(PlannedTemplate)
	return outcome, planned
}

// NoteBuilt makes nodes look afresh for a template, and at the VMs that are or were its copies.
func (ts *Templates) NoteBuilt(name string, ids []int) {
	ts.expected.Delete(name)
	for _, id := range ids {
		ts.inventory.ForgetConfig(id)
	}
	ts.inventory.ForgetListing()
	ts.found.Clear()
}

func (ts *Templates) IsPlanned(ref string) bool {
	_, planned := ts.Planned(ref)
	return planned
}

// PlannedTemplate is the template as the apply will leave it, so that the plan can tell what cloning it takes.
type PlannedTemplate struct {
	Copies []Template
	// CloneNeeds is what a node will need on the new copies, whose ids are not known yet.
	CloneNeeds []permission.Need
}

// UnbuiltID stands for the id of a copy that is yet to be built. Proxmox's own start at 100.
const UnbuiltID = 1
