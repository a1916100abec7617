package spec

import (
	"maps"
	"reflect"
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
	// PCIMappings has each device as proxmox.Device.String writes it.
	PCIMappings, USBMappings []string
	Tags                     []string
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
		attributeInfo: attributeInfo{name: "pci_mappings", key: "hostpci", numbered: true, restart: true, privilege: &permission.SetDevices},
		field:         func(a *Attributes) *[]string { return &a.PCIMappings },
		read:          mappingsOn(proxmox.PCI), write: writeMappings(proxmox.PCI), onceRemoved: []string{}, edited: withoutRemovedTypes,
	},
	row[[]string]{
		attributeInfo: attributeInfo{name: "usb_mappings", key: "usb", numbered: true, restart: true, privilege: &permission.SetDevices},
		field:         func(a *Attributes) *[]string { return &a.USBMappings },
		read:          mappingsOn(proxmox.USB), write: writeMappings(proxmox.USB), onceRemoved: []string{},
	},
	row[[]string]{
		attributeInfo: attributeInfo{name: "tags", key: "tags"},
		field:         func(a *Attributes) *[]string { return &a.Tags },
		read:          func(have proxmox.Settings) []string { return append([]string{}, normalizeTags(have.Tags())...) },
		write:         func(have proxmox.Settings, _ string, tags []string) proxmox.Settings { return have.TagChange(tags) },
		onceRemoved:   []string{},
	},
	row[*bool]{
		attributeInfo: attributeInfo{name: "start_on_boot", key: "onboot"},
		field:         func(a *Attributes) **bool { return &a.StartOnBoot },
		read:          func(have proxmox.Settings) *bool { return new(proxmox.Enabled(have["onboot"])) },
		write:         asFlag, fallback: new(true), overrulesTemplate: true, onceRemoved: new(true),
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
	if want["cores"]+want["memory"] != "" {
		maps.Copy(want, a.resize(have, want))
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
		if info := attribute.describe(); info.key == key || info.numbered && info.key == strings.TrimRight(key, "0123456789") {
			return info.name, info.privilege
		}
	}
	return key, nil
}

// attributeInfo is the part of a row that does not depend on the attribute's type.
type attributeInfo struct {
	// name is the attribute in the resource, and key the setting in Proxmox.
	name, key string
	// numbered tells that key is followed by a slot's number, as in hostpci0.
	numbered bool
	// restart tells that a change takes effect only when the VM restarts.
	restart bool
	// privilege is what a change needs beyond the privilege that every update needs.
	privilege *permission.Job
}

// row says how one field of Attributes is read from a VM and written to it.
type row[T any] struct {
	attributeInfo
	field func(*Attributes) *T
	read  func(have proxmox.Settings) T
	// write is called only for a value that is set, and that the VM does not have.
	write func(have proxmox.Settings, key string, value T) proxmox.Settings

	// computed tells that the state has the VM's value even where the configuration has none.
	computed bool
	// fallback is what a new VM gets if neither the configuration nor its template has a value.
	fallback T
	// overrulesTemplate tells that a new VM gets the fallback whatever its template has.
	overrulesTemplate bool
	// onceRemoved is written when the attribute leaves the configuration. Unset, the VM keeps its value.
	onceRemoved T
	// edited returns what to write for a value that follows another, where that is not the value itself.
	edited func(value, before T) T
}

// attribute is a row of any type.
type attribute interface {
	describe() attributeInfo
	isSet(Attributes) bool
	differs(a, b Attributes) bool
	changes(have proxmox.Settings, want Attributes) proxmox.Settings
	fallbacks(template proxmox.Settings) proxmox.Settings
	refresh(a *Attributes, have proxmox.Settings)
	observe(a *Attributes, have proxmox.Settings)
	keep(a *Attributes, before Attributes)
	reset(a *Attributes, before Attributes)
}

func (a attributeInfo) describe() attributeInfo { return a }

func unset[T any](value T) bool { return reflect.ValueOf(value).IsZero() }

// same compares flags by value, and takes an unset list for an empty one.
func same[T any](a, b T) bool {
	if list, ok := any(a).([]string); ok {
		return slices.Equal(list, any(b).([]string))
	}
	return reflect.DeepEqual(a, b)
}

func (r row[T]) isSet(a Attributes) bool { return !unset(*r.field(&a)) }

func (r row[T]) differs(a, b Attributes) bool { return !same(*r.field(&a), *r.field(&b)) }

// changes returns what has to be written for the VM to have the value in want.
func (r row[T]) changes(have proxmox.Settings, want Attributes) proxmox.Settings {
	value := *r.field(&want)
	// A flag is written even where its absence means the same, since only that overrides the fallback.
	_, isFlag := any(value).(*bool)
	if r.write == nil || unset(value) || same(value, r.read(have)) && (!isFlag || have[r.key] != "") {
		return nil
	}
	return r.write(have, r.key, value)
}

// fallbacks returns what has to be written to a clone of a template that has no value of its own.
func (r row[T]) fallbacks(template proxmox.Settings) proxmox.Settings {
	if unset(r.fallback) || !r.overrulesTemplate && template[r.key] != "" && !unset(r.read(template)) {
		return nil
	}
	return r.write(template, r.key, r.fallback)
}

// refresh reads a value that is set from the VM. It keeps one that an apply would not write again, such as a list
// in another order.
func (r row[T]) refresh(a *Attributes, have proxmox.Settings) {
	if r.isSet(*a) && (r.write == nil || len(r.changes(have, *a)) > 0) {
		*r.field(a) = r.read(have)
	}
}

// observe reads a computed value from the VM, whether or not it is set.
func (r row[T]) observe(a *Attributes, have proxmox.Settings) {
	if r.computed {
		*r.field(a) = r.read(have)
	}
}

// keep gives a computed value that is unset the one it had before.
func (r row[T]) keep(a *Attributes, before Attributes) {
	if r.computed && !r.isSet(*a) {
		*r.field(a) = *r.field(&before)
	}
}

// reset gives a value that has just been removed from the configuration its onceRemoved.
func (r row[T]) reset(a *Attributes, before Attributes) {
	if !r.isSet(*a) && r.isSet(before) {
		*r.field(a) = r.onceRemoved
	} else if r.edited != nil {
		*r.field(a) = r.edited(*r.field(a), *r.field(&before))
	}
}
