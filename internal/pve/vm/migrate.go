package vm

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/client/proxmox"
)

// Migrate brings a stopped VM to a host. With a storage, its local disks go onto that.
func (m *Machine) Migrate(ctx context.Context, host, storage string) error {
	err := m.Retry(ctx, func() error {
		if m.At.Host == host {
			return nil
		}
		// Someone may have put the leftover of an interrupted create under HA.
		if power, err := m.API.Power(ctx, m.At); err != nil {
			return err
		} else if power.HA.Managed() {
			return underHA{m}.migrateUnderHA(ctx, host)
		}
		if err := m.API.Migrate(ctx, m.At, host, storage); err != nil {
			return err
		}
		m.At.Host = host
		return m.Reload(ctx)
	})
	if err == nil && m.At.Host != host {
		err = errors.New("its task ended, but it is on " + m.At.Host + "; apply again")
	}
	if err != nil {
		return fmt.Errorf("migrating VM %d to %s: %w", m.At.ID, host, err)
	}
	return nil
}

// MoveDisks moves disks onto a storage. misplaced runs again if the VM has changed.
func (m *Machine) MoveDisks(ctx context.Context, storage proxmox.Storage, misplaced func() []proxmox.Drive) error {
	return m.Retry(ctx, func() error {
		for _, drive := range misplaced() {
			format := ""
			if !drive.IsCloudInit() {
				format = storage.CopyFormat()
			}
			if err := m.API.MoveDisk(ctx, m.At, drive.Slot, storage.Name, format, m.Config.Digest); err != nil {
				return fmt.Errorf("moving %s of VM %d: %w", drive.Slot, m.At.ID, err)
			}
			if err := m.Reload(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}
