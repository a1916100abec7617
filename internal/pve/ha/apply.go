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
