// Package ha keeps a set of VMs under Proxmox's HA manager.
//
// Each VM gets an HA resource, and a group (Proxmox 8) or a node-affinity rule (9) of its own, so
// that one VM can come or go without a write to another's.
//
// A reconciler reads the HA entries and the VMs (observe.go), refuses what cannot work (check.go,
// canstart.go), and lists the writes that lead to what is wanted (steps.go). group.go has the entry points.
package ha

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// Spec is a group as it is configured.
type Spec struct {
	Name string
	// VMs is sorted. Pending counts further ones whose ids are not known yet.
	VMs     []int
	Pending int
	// Hosts is sorted, and empty for all.
	Hosts                  []string
	Priorities             map[string]int
	AntiAffinity, Failback bool
	// Replicate has the missing replication jobs made.
	Replicate               bool
	MaxRelocate, MaxRestart int
}

// Record is what the state remembers beyond the attributes.
type Record struct {
	// Claim is new for each create, so that a replaced group cannot delete its successor's entries.
	Claim string `json:"claim"`
	// Members are the VMs of the last apply, also those that have vanished since.
	Members map[int]Identity `json:"members"`
}

// Identity tells a VM from a later one with the same id.
type Identity struct {
	UUID    string `json:"uuid,omitempty"`
	Name    string `json:"name,omitempty"`
	Cluster string `json:"cluster,omitempty"`
}

// isOrReplaces reports whether the VM is the earlier one, or was made to take its place.
func (i Identity) isOrReplaces(earlier Identity) bool {
	if earlier == (Identity{}) || i.UUID != "" && i.UUID == earlier.UUID {
		return true
	}
	return i.Cluster == earlier.Cluster && (i.Cluster != "" || i.Name == earlier.Name)
}

// Change is a group to be created or brought up to date.
type Change struct {
	Want Spec
	// Before is nil for a create.
	Before *Spec
	Record Record
	// Replaces is the claim of a group that is destroyed before this one is created.
	Replaces string
}

func (c Change) editsHosts() bool {
	return c.Before == nil || !slices.Equal(c.Before.Hosts, c.Want.Hosts) || !maps.Equal(c.Before.Priorities, c.Want.Priorities)
}

// adds reports whether the VM is new to the configuration.
func (c Change) adds(id int) bool {
	_, known := c.Record.Members[id]
	return !known
}

// Validate checks what needs no Proxmox.
func (s Spec) Validate() error {
	if s.AntiAffinity && len(s.Priorities) > 0 {
		return problem.At("priorities", "priorities cannot be combined with anti_affinity",
			"Proxmox keeps VMs apart only if all their hosts have the same priority. Remove one of the two; hosts still limits where they run.")
	}
	for _, host := range slices.Sorted(maps.Keys(s.Priorities)) {
		if len(s.Hosts) > 0 && !slices.Contains(s.Hosts, host) {
			return problem.At("priorities", "The host "+host+" has a priority but is not allowed",
				"hosts allows only %s. Add it there, or remove it from priorities.", strings.Join(s.Hosts, ", "))
		}
	}
	return nil
}

func (s Spec) rotates() bool { return !s.AntiAffinity && len(s.Priorities) == 0 }
