package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

// Attributes are the VM's settings that an apply changes in place. Each has a row in the table below.
// A zero or nil field is unset.
type Attributes struct {
	Cores, MemoryMiB               int
	CPUType                        string
	Agent, StartOnBoot, Protection *bool
	PCIMappings, Tags              []string
}

// attributes is the one table from which a create, a refresh, a plan, its check of privileges and an update work.
var attributes = []attribute{
	row[int]{
		attributeInfo: attributeInfo{name: "cores", key: "cores", restart: true, privilege: &permission.SetCPU},
		field:         func(a *Attributes) *int { return &a.Cores },
		read:          proxmox.Settings.Cores, write: asNumber, computed: true,
	},
	row[int]{
		attributeInfo: attributeInfo{name: "memory_mib", key: "memory", restart: true, privilege: &permission.SetMemory},
		field:         func(a *Attributes) *int { return &a.MemoryMiB },
		read:          proxmox.Settings.MemoryMiB, write: asNumber, computed: true,
	},
	row[string]{
		attributeInfo: attributeInfo{name: "cpu_type", key: "cpu", restart: true, privilege: &permission.SetCPU},
		field:         func(a *Attributes) *string { return &a.CPUType },
		read:          proxmox.Settings.CPUType,
		write: func(have proxmox.Settings, key, model string) proxmox.Settings {
			return proxmox.Settings{key: have.Properties(key).WithMain("cputype", model).String()}
		},
		fallback: "x86-64-v2-AES", // Talos and current RHEL halt on Proxmox's default, kvm64.
	},
	row[*bool]{
		attributeInfo: attributeInfo{name: "agent", key: "agent", restart: true},
		field:         func(a *Attributes) **bool { return &a.Agent },
		read:          func(have proxmox.Settings) *bool { return new(have.AgentEnabled()) },
		write: func(have proxmox.Settings, key string, on *bool) proxmox.Settings {
			return proxmox.Settings{key: have.Properties(key).WithMain("enabled", proxmox.Flag(*on)).String()}
		},
		fallback: new(true), onceRemoved: new(true),
	},
	row[[]string]{
		attributeInfo: attributeInfo{name: "pci_mappings", key: "hostpci", restart: true, privilege: &permission.SetDevices},
		field:         func(a *Attributes) *[]string { return &a.PCIMappings },
		read:          func(have proxmox.Settings) []string { return append([]string{}, have.PCIMappings()...) },
		write:         pciSettings, onceRemoved: []string{},
	},
	row[[]string]{
		attributeInfo: attributeInfo{name: "tags", key: "tags"},
		field:         func(a *Attributes) *[]string { return &a.Tags },
		read:          func(have proxmox.Settings) []string { return append([]string{}, normalizeTags(have.Tags())...) },
		write: func(_ proxmox.Settings, key string, tags []string) proxmox.Settings {
			return proxmox.Settings{key: strings.Join(tags, ";")}
		},
		onceRemoved: []string{},
	},
	row[*bool]{
		attributeInfo: attributeInfo{name: "start_on_boot", key: "onboot"},
		field:         func(a *Attributes) **bool { return &a.StartOnBoot },
		read:          func(have proxmox.Settings) *bool { return new(proxmox.Enabled(have["onboot"])) },
		write:         asFlag, fallback: new(true), onceRemoved: new(true),
	},
	// Protection has no write: a create sets it last, and an update lifts it first.
	row[*bool]{
		attributeInfo: attributeInfo{name: "protection", key: "protection"},
		field:         func(a *Attributes) **bool { return &a.Protection },
		read:          func(have proxmox.Settings) *bool { return new(have.Protected()) },
		onceRemoved:   new(false),
	},
}

func asNumber(_ proxmox.Settings, key string, value int) proxmox.Settings {
	return proxmox.Settings{key: strconv.Itoa(value)}
}

func asFlag(_ proxmox.Settings, key string, on *bool) proxmox.Settings {
	return proxmox.Settings{key: proxmox.Flag(*on)}
}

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

// Privileges returns what an edit needs beyond the privilege that every update needs.
func (a Attributes) Privileges(before Attributes, unknown Unknown) (jobs []permission.Job) {
	for _, attribute := range attributes {
		attribute.reset(&a, before)
		if info := attribute.describe(); info.privilege != nil && !unknown[info.name] && attribute.isSet(a) && attribute.differs(a, before) {
			jobs = append(jobs, *info.privilege)
		}
	}
	return jobs
}

// MayNeedRestart tells whether an attribute that needs a restart is not known until apply.
func (u Unknown) MayNeedRestart() bool {
	return u["disk_gib"] || slices.ContainsFunc(attributes, func(a attribute) bool { return a.describe().restart && u[a.describe().name] })
}

// AttributeNeedsRestart tells whether a change to the attribute of this name takes effect only when the VM restarts.
func AttributeNeedsRestart(name string) bool {
	return slices.ContainsFunc(attributes, func(a attribute) bool { return a.describe().name == name && a.describe().restart })
}

// AttributeOfKey returns the attribute that sets one of Proxmox's keys, and the privilege to write it. A key that
// has no attribute keeps its own name.
func AttributeOfKey(key string) (name string, privilege *permission.Job) {
	for _, attribute := range attributes {
		if info := attribute.describe(); info.key == strings.TrimRight(key, "0123456789") {
			return info.name, info.privilege
		}
	}
	return key, nil
}
