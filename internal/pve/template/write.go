package template

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

var errStranger = errors.New("the id is another VM's")

// pin notes the UUID of a VM that this apply has just made.
func (b *build) pin(ctx context.Context, at proxmox.VM) error {
	c, err := b.read(ctx, at)
	if err != nil {
		return err
	}
	if c.mark.Owner != b.owner {
		return stranger(c)
	}
	b.uuids[at.ID] = c.settings.UUID()
	return nil
}

// checked reads a VM, and fails if its id has become another's since the survey or since it was made.
func (v *survey) checked(ctx context.Context, at proxmox.VM) (vm, error) {
	c, err := v.read(ctx, at)
	if uuid, pinned := v.uuids[at.ID]; err == nil && (!pinned || c.settings.UUID() != uuid) {
		return vm{}, stranger(c)
	}
	return c, err
}

func stranger(c vm) error {
	p := problem.New(fmt.Sprintf("VM %d is no longer the template's", c.ID),
		"The id now belongs to %q, with another SMBIOS UUID, which is left alone. Apply again to build the copy anew.", c.settings["name"])
	p.Cause = errStranger
	return p
}

// write takes a step on a VM that has just been checked, and checks it again before each repeat.
func (v *survey) write(ctx context.Context, at proxmox.VM, step func(vm) error) error {
	return patiently(ctx, func() error {
		c, err := v.checked(ctx, at)
		if err != nil {
			return err
		}
		return step(c)
	})
}

// edit writes settings under the digest of the configuration that they were worked out from.
func (v *survey) edit(ctx context.Context, at proxmox.VM, want func(vm) proxmox.Settings) error {
	return v.write(ctx, at, func(c vm) error {
		if changes := want(c); len(changes) > 0 {
			return v.api.Configure(ctx, at, changes, c.digest)
		}
		return nil
	})
}

func (v *survey) configure(ctx context.Context, at proxmox.VM, changes proxmox.Settings) error {
	return v.edit(ctx, at, func(vm) proxmox.Settings { return changes })
}
