package ha

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

const (
	maxAttempts = 5
	// The manager wakes in ten-second rounds, and may first have to wait out a dead master's lock.
	managerStartTimeout = 3 * time.Minute
)

// writing keeps two groups of one run from both finding the same VM free.
var writing sync.Mutex

// Plan checks a change, and returns the writes that it would take.
func Plan(ctx context.Context, api *proxmox.Client, c Change) ([]string, error) {
	r, err := observe(ctx, api, c)
	if err != nil {
		return nil, err
	}
	if err := r.check(ctx, false); err != nil {
		return nil, err
	}
	r.advise(ctx)
	var writes []string
	for _, step := range r.steps() {
		writes = append(writes, step.what)
	}
	// Only an apply can update the record, and a stale one would refuse the id's next VM.
	for _, id := range slices.Sorted(maps.Keys(c.Record.Members)) {
		if !slices.Contains(c.Want.VMs, id) {
			writes = append(writes, fmt.Sprintf("forget VM %d", id))
		}
	}
	return writes, nil
}

// Apply checks again and writes. The group is nil if nothing was tried.
func Apply(ctx context.Context, api *proxmox.Client, c Change) (*Group, error) {
	writing.Lock()
	defer writing.Unlock()
	if c.Before == nil {
		c.Record = Record{Claim: mark.NewClaim()}
	}
	r, err := observe(ctx, api, c)
	if err != nil {
		return nil, err
	}
	if err := r.check(ctx, true); err != nil {
		return nil, err
	}
	if err = r.converge(ctx); err == nil {
		err = r.refresh(ctx)
	}
	return r.asGroup(c.Want, r.record()), err
}

// Delete takes the group's VMs out of HA, and leaves them running or stopped where they are.
func Delete(ctx context.Context, api *proxmox.Client, name string, record Record) error {
	writing.Lock()
	defer writing.Unlock()
	none := Spec{Name: name}
	r := &reconciler{Change: Change{Want: none, Before: &none, Record: record}, api: api}
	if err := r.refresh(ctx); err != nil {
		return err
	}
	return r.converge(ctx)
}

// converge never repeats a write blindly: after a temporary failure it reads what remains to be done.
func (r *reconciler) converge(ctx context.Context) error {
	r.warnOfForeignMembers(ctx)
	began, failures := time.Now(), 0
	return wait.Until(ctx, func(ctx context.Context) (bool, error) {
		err := r.write(ctx)
		switch {
		case proxmox.Says(err, "more resources than available nodes"):
			// Proxmox counts no hosts until its manager has run, which the first HA resource sets off.
			if time.Since(began) > managerStartTimeout {
				return true, problem.At("anti_affinity", "The HA manager does not know of enough hosts",
					"Look at `ha-manager status`, and apply again once it shows a master and every host. %w", err)
			}
		case proxmox.IsOutcomeUnknown(err) || proxmox.IsLockContention(err) || proxmox.Says(err, "migrated to rules"):
			if failures++; failures == maxAttempts {
				return true, err
			}
		case proxmox.Says(err, "in error state"):
			return true, problem.New("HA has given up on a VM of "+r.Want.Name,
				"%w\n\nRun `ha-manager set vm:ID --state disabled`, mend what kept it from starting, start it, and apply again.", err)
		default:
			return true, err
		}
		return false, r.refresh(ctx)
	})
}

func (r *reconciler) write(ctx context.Context) error {
	for _, step := range r.steps() {
		if err := step.do(ctx); err != nil {
			return fmt.Errorf("could not %s: %w", step.what, err)
		}
	}
	return nil
}

// Group is a group as Proxmox has it.
type Group struct {
	Spec
	// Orders lists each VM's hosts, the most preferred first.
	Orders map[int][]string
	Record Record
}

// asGroup returns the spec with the settings that were found. Where the VMs differ, it shows one that departs from the spec.
func (e *entries) asGroup(spec Spec, record Record) *Group {
	g := &Group{Spec: spec, Orders: map[int][]string{}, Record: record}
	g.VMs = e.members()
	for _, id := range g.VMs {
		service := e.services[id]
		placement, placed := e.placements[id]
		if placed {
			g.Orders[id] = byPriority(placement.Priorities)
		}
		if e.config.UsesGroups {
			service.Failback = placed && placement.Failback || !placed && spec.Failback
		}
		if service.Failback != spec.Failback {
			g.Failback = service.Failback
		}
		if service.MaxRelocate != spec.MaxRelocate {
			g.MaxRelocate = service.MaxRelocate
		}
		if service.MaxRestart != spec.MaxRestart {
			g.MaxRestart = service.MaxRestart
		}
	}
	return g
}

// Read refreshes a group. One whose VMs have all left HA is a group without members.
func Read(ctx context.Context, api *proxmox.Client, spec Spec, record Record) (*Group, error) {
	e, err := findEntries(ctx, api, spec.Name, record.Claim)
	if err != nil {
		return nil, err
	}
	return e.asGroup(spec, record), nil
}

// Exists reports whether anything here has the group's mark, with this claim unless that is empty.
func Exists(ctx context.Context, api *proxmox.Client, name, claim string) (bool, error) {
	e, err := findEntries(ctx, api, name, claim)
	return err == nil && len(e.services)+len(e.rules()) > 0, err
}

// Import rebuilds a group's spec and record from its marks.
func Import(ctx context.Context, api *proxmox.Client, name string) (*Group, error) {
	e, err := findEntries(ctx, api, name, "")
	if err != nil {
		return nil, err
	}
	if len(e.services) == 0 {
		return nil, problem.New("There is no HA group "+name,
			"The id is the name of a pve_ha_group, and no HA resource is marked with this one. Groups and rules made by other means cannot be imported: "+
				"take their VMs out with `ha-manager remove vm:ID`, which leaves them running, and apply.")
	}
	spec, record := Spec{Name: name, VMs: e.members()}, Record{Claim: e.claim()}
	placement := e.placements[spec.VMs[0]]
	if placement.Strict {
		spec.Hosts = slices.Sorted(maps.Keys(placement.Priorities))
	}
	if len(placement.Priorities) > 0 && len(parseMark(placement.Comment).order) == 0 {
		spec.Priorities = maps.Clone(placement.Priorities)
		maps.DeleteFunc(spec.Priorities, func(_ string, priority int) bool { return priority == 0 })
		// A lone VM has no rule to keep it apart, only the equal priorities that go with one.
		spec.AntiAffinity = len(spec.Priorities) == 0 && !e.config.UsesGroups
	}
	spec.AntiAffinity = spec.AntiAffinity || e.antiAffinity != nil
	r, err := observe(ctx, api, Change{Want: spec, Before: &spec, Record: record})
	if err != nil {
		return nil, err
	}
	return r.asGroup(spec, r.record()), nil
}
