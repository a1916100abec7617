package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/spec"
)

// requireFitTemplate rules out the hosts whose copy of the template has a setting that no node can work with.
func (cs *Candidates) requireFitTemplate(desired spec.Node) error {
	var errs []error
	nowhere := cs.Exclude(func(candidate *Candidate) (why string) {
		t := candidate.Template
		errs = nil
		for _, o := range spec.Objections(candidate.result) {
			if cs.diskOnly && (!o.StopsClone || t.Host == candidate.Host.Name) {
				continue
			}
			why, candidate.inherited = fmt.Sprintf("the %s of template %d %s", o.Key, t.ID, o.Why), true
			errs = append(errs, Refusal(o, fmt.Sprintf("Template %d cannot make %s", t.ID, desired.Name), t.Host, t.ID))
		}
		return why
	})
	if nowhere {
		return errors.Join(errs...)
	}
	return nil
}

// Refusal is the error for an objection to a setting of a VM or a template.
func Refusal(o spec.Objection, summary, host string, id int) error {
	attribute, fix := "template", "Run"
	if o.Attribute != "" {
		attribute = o.Attribute
	}
	if o.Instead != "" {
		fix = o.Instead + ". Or run"
	}
	return problem.At(attribute, summary, "Its %s %s. %s on %s: qm set %d --delete %[1]s", o.Key, o.Why, fix, host, id)
}

// requireFiles rules out the hosts that lack a snippet, a hook script or an ISO that the node gets from its
// template. Proxmox looks for them only when the VM starts.
func (cs *Candidates) requireFiles(ctx context.Context, desired spec.Node) error {
	var missing string
	eligible := cs.Eligible()
	nowhere := cs.Exclude(func(candidate *Candidate) string {
		for _, volume := range cs.inheritedFiles(desired, candidate) {
			if !cs.mayHaveFile(ctx, candidate.Host.Name, volume) {
				missing, candidate.inherited = volume, true
				return "lacks the template's " + volume
			}
		}
		return ""
	})
	if !nowhere {
		return nil
	}
	t := eligible[0].Template
	key := "cicustom"
	if t.Settings["hookscript"] == missing {
		key = "hookscript"
	}
	for _, drive := range t.Settings.Drives() {
		if drive.Volume() == missing {
			key = drive.Slot
		}
	}
	return problem.At("template", "No allowed host has "+missing,
		"The %s of template %d names it, so %s could not start on %s. Copy the file there, to a storage that has its content type turned on. Or run on %s: qm set %[2]d --delete %[1]s",
		key, t.ID, desired.Name, HostNames(eligible), t.Host)
}

func (cs *Candidates) inheritedFiles(desired spec.Node, candidate *Candidate) []string {
	volumes := desired.InheritedSnippets(candidate.Template.Settings)
	if cs.diskOnly {
		return volumes
	}
	if script := candidate.result["hookscript"]; script != "" {
		volumes = append(volumes, script)
	}
	for _, drive := range candidate.result.Drives() {
		if strings.Contains(drive.Volume(), ":iso/") && !candidate.Template.IsBuilt() {
			volumes = append(volumes, drive.Volume())
		}
	}
	return volumes
}

// mayHaveFile is true, with a warning, where it cannot be told.
func (cs *Candidates) mayHaveFile(ctx context.Context, host, volume string) bool {
	name, file, _ := strings.Cut(volume, ":")
	content, _, _ := strings.Cut(file, "/")
	unchecked := func(format string, args ...any) bool {
		problem.Warn(ctx, problem.At("template", "The template's "+volume+" cannot be looked for", "A node does not start on a host that lacks it. "+format, args...))
		return true
	}
	if content == "snippets" {
		if sees, err := cs.Inventory.SeesSnippets(ctx, name); err != nil || !sees {
			return unchecked("To have that checked, grant Datastore.Allocate on /storage/%s.", name)
		}
	} else if _, visible := cs.Listing.Storage(name, ""); !visible {
		return unchecked("To have that checked, grant Datastore.Audit on /storage/%s.", name)
	}
	if storage, _ := cs.Listing.Storage(name, host); !storage.Available {
		return false
	}
	files, err := cs.Inventory.Files(ctx, host, name, content)
	if err != nil {
		return unchecked("On %s: %w", host, err)
	}
	return slices.Contains(files, volume)
}

// WarnOfInheritedLimits says which hosts the template rules out, since nothing in the configuration shows that.
func (cs *Candidates) WarnOfInheritedLimits(ctx context.Context, desired spec.Node) {
	if eligible := cs.Eligible(); len(eligible) > 0 && slices.ContainsFunc(cs.All, func(c Candidate) bool { return c.inherited && c.whyNot != "" }) {
		problem.Warn(ctx, problem.At("template", "Nodes of template "+desired.Template+" can run only on "+HostNames(eligible),
			"%s\n\nTo spread them further, change the template or those hosts. To keep it so, set hosts.", cs.Obstacles()))
	}
}

// Obstacles lists the hosts that are ruled out, each with its reason.
func (cs *Candidates) Obstacles() string {
	var lines []string
	for _, candidate := range cs.All {
		if candidate.whyNot != "" {
			lines = append(lines, "  "+candidate.Host.Name+": "+candidate.whyNot)
		}
	}
	return strings.Join(lines, "\n")
}
