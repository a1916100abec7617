package vm

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/inventory"
)

// Destroy deletes a stopped VM, and makes sure that it is gone. Proxmox spares the volumes that are named for another id.
func (m *Machine) Destroy(ctx context.Context) error {
	if err := m.Retry(ctx, func() error { return m.API.Destroy(ctx, m.At) }); err != nil && !errors.Is(err, ErrGone) {
		return fmt.Errorf("destroying VM %d: %w", m.At.ID, err)
	}
	// Its memory and its name are free for a create later in this run.
	m.inventory.ForgetConfig(m.At.ID)
	m.inventory.ForgetListing()
	return m.confirmGone(ctx)
}

// confirmGone keeps a VM that survived its destroy from dropping out of the state. Another VM may have the id already.
func (m *Machine) confirmGone(ctx context.Context) error {
	if taken, err := m.API.IDTaken(ctx, m.At.ID); err != nil || !taken {
		return err
	}
	listing, err := m.API.Listing(ctx)
	if err != nil {
		return err
	}
	guest, listed := listing.Guests[m.At.ID]
	if !listed {
		return nil
	}
	config, err := m.API.VMConfig(ctx, proxmox.VM{Host: guest.Host, ID: guest.ID})
	switch {
	case inventory.IsUnreadable(err):
		return nil
	case err == nil && config.Current.UUID() != "" && config.Current.UUID() == m.Config.Current.UUID():
		return problem.New(fmt.Sprintf("VM %d is still there", guest.ID), "Proxmox reported it destroyed, but %s has it. Run again.", guest.Host)
	}
	return err
}

// Unprotect lifts the protection that a template passes on, which forbids removing a drive or the VM.
func (m *Machine) Unprotect(ctx context.Context) error {
	if !m.Config.Next.Protected() {
		return nil
	}
	if err := m.Set(ctx, proxmox.Settings{"protection": ""}); err != nil {
		return err
	}
	return m.Reload(ctx)
}
