package template

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/vm"
)

// write runs a step on a copy whose UUID has just been checked, and repeats it while the VM is locked.
func (c replica) write(ctx context.Context, step func(now replica) error) error {
	m := c.machine
	err := m.Reload(ctx)
	if err == nil {
		err = m.RetryWhileLocked(ctx, func() error {
			if !c.isSameVM() {
				return vm.ErrGone
			}
			return step(replicaOf(m))
		})
	}
	if !errors.Is(err, vm.ErrGone) {
		return err
	}
	return problem.New(fmt.Sprintf("VM %d is no longer the template's", c.ID),
		"It was deleted, or its id now belongs to a VM with another SMBIOS UUID, which is left alone. Apply again to build the copy anew.").WithCause(vm.ErrGone)
}

// edit writes settings under the digest of the configuration that they were worked out from.
// Importing a disk must not happen twice, so unlike Machine.Edit it fails on a lost reply.
func (c replica) edit(ctx context.Context, want func(now replica) proxmox.Settings) error {
	return c.write(ctx, func(now replica) error {
		if changes := want(now); len(changes) > 0 {
			return c.machine.API.Configure(ctx, now.VM, changes, c.machine.Config.Digest)
		}
		return nil
	})
}

func (c replica) configure(ctx context.Context, changes proxmox.Settings) error {
	return c.edit(ctx, func(replica) proxmox.Settings { return changes })
}

func (c replica) writeMark(ctx context.Context) error {
	return c.edit(ctx, func(now replica) proxmox.Settings {
		return proxmox.Settings{"description": c.mark.Description(now.settings["description"])}
	})
}

// destroy destroys the copy, unless it has lost its mark or its id has become another VM's.
func (c replica) destroy(ctx context.Context) error {
	m := c.machine
	err := m.Reload(ctx)
	if now := replicaOf(m); err != nil || !c.isSameVM() || now.mark.Owner == "" || now.mark.Name != c.mark.Name {
		return vm.IgnoreGone(err)
	}
	if err = m.Destroy(ctx); proxmox.Says(err, "is running") {
		if err = m.API.Stop(ctx, m.At); err == nil {
			err = m.Reload(ctx)
		}
		if err == nil {
			err = m.Destroy(ctx)
		}
	}
	if proxmox.HasLinkedClones(err) {
		return errInUse
	}
	return vm.IgnoreGone(err)
}

// reload reads the copy again, and fails if its id has become another's.
func (c *replica) reload(ctx context.Context) error {
	return c.write(ctx, func(now replica) error {
		*c = now
		return nil
	})
}

// isSameVM matters for a copy that has no UUID, which to package vm matches any VM.
func (c replica) isSameVM() bool { return c.machine.Config.Next.UUID() == c.uuid }
