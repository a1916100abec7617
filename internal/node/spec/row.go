package spec

import (
	"reflect"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

// attributeInfo is the part of a row that does not depend on the attribute's type.
type attributeInfo struct {
	// name is the attribute in the resource, and key the setting in Proxmox, without a slot's number.
	name, key string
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
	// onceRemoved is written when the attribute leaves the configuration. Unset, the VM keeps its value.
	onceRemoved T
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
	if unset(r.fallback) || template[r.key] != "" && !unset(r.read(template)) {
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
	}
}
