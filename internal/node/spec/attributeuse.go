package spec

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

// Changes returns what has to be written for a VM to have the attributes. Values that already hold
// are left out, however Proxmox spells them.
func (a Attributes) Changes(have proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	for _, attribute := range attributes {
		maps.Copy(want, attribute.changes(have, a))
	}
	return want
}

// Observe takes the computed attributes from a VM.
func (a *Attributes) Observe(have proxmox.Settings) {
	for _, attribute := range attributes {
		attribute.observe(a, have)
	}
}

// Refresh takes the attributes that are set from a VM, so that what a template or an operator added is no difference.
func (a *Attributes) Refresh(have proxmox.Settings) {
	for _, attribute := range attributes {
		attribute.refresh(a, have)
	}
}

// NeedsRestart tells whether an edit takes effect only when the VM restarts.
func (a Attributes) NeedsRestart(before Attributes) bool {
	return slices.ContainsFunc(attributes, func(attribute attribute) bool { return attribute.describe().restart && attribute.differs(a, before) })
}

// Privileges returns what an edit takes beyond the privilege that every update does.
func (a Attributes) Privileges(before Attributes, unknown Unknown) (jobs []permission.Job) {
	for _, attribute := range attributes {
		attribute.reset(&a, before)
		if about := attribute.describe(); about.privilege != nil && !unknown[about.name] && attribute.isSet(a) && attribute.differs(a, before) {
			jobs = append(jobs, *about.privilege)
		}
	}
	return jobs
}

// MayNeedRestart tells whether an attribute that needs a restart is not known until apply.
func (u Unknown) MayNeedRestart() bool {
	return u["disk_gib"] || slices.ContainsFunc(attributes, func(a attribute) bool { return a.describe().restart && u[a.describe().name] })
}

// AttributeNeedsRestart answers for an attribute by its name in the resource.
func AttributeNeedsRestart(name string) bool {
	return slices.ContainsFunc(attributes, func(a attribute) bool { return a.describe().name == name && a.describe().restart })
}

// AttributeOfKey names the attribute that sets one of Proxmox's keys, and what writing it takes.
// A key that has no attribute keeps its own name.
func AttributeOfKey(key string) (name string, privilege *permission.Job) {
	for _, attribute := range attributes {
		if about := attribute.describe(); about.key == strings.TrimRight(key, "0123456789") {
			return about.name, about.privilege
		}
	}
	return key, nil
}
