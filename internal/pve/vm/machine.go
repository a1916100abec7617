package vm

import (
	"context"
	"maps"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/seedupload"
)

// Machine is a VM that has been found and whose identity has been checked.
type Machine struct {
	inventory *inventory.Inventory
	API       *proxmox.Client
	Identity  Identity
	At        proxmox.VM
	Listed    proxmox.Guest
	Config    proxmox.VMConfig
	// Notes and mark are the two parts of the description.
	Notes string
	Mark  *mark.Node
	// Uploads is ahead of the mark's list of them.
	Uploads seedupload.Tracker
}

// Edit writes those of the wanted settings that differ. want runs again if the VM has changed.
func (m *Machine) Edit(ctx context.Context, want func() (proxmox.Settings, error)) error {
	return m.Retry(ctx, func() error {
		changes, err := want()
		if err != nil {
			return err
		}
		maps.DeleteFunc(changes, func(key, value string) bool { return m.hasValue(key, value) })
		if len(changes) == 0 {
			return nil
		}
		if err := m.API.Configure(ctx, m.At, changes, m.Config.Digest); err != nil {
			return err
		}
		m.noteWritten(changes)
		return nil
	})
}

func (m *Machine) hasValue(key, value string) bool {
	if key == "description" {
		return mark.NormalizeNotes(m.Config.Next[key]) == value
	}
	return m.Config.Next[key] == value
}

// noteWritten notes a write instead of reading it back. The digest is spent, and Current is not kept
// up, so whoever needs either reloads.
func (m *Machine) noteWritten(changes proxmox.Settings) {
	maps.Copy(m.Config.Next, changes)
	maps.DeleteFunc(m.Config.Next, func(_, value string) bool { return value == "" })
	m.Notes, m.Mark = mark.ReadNode(m.Config.Next["description"], m.At.ID)
	m.Config.Digest = ""
	m.inventory.ForgetConfig(m.At.ID)
}

// Set writes fixed values.
func (m *Machine) Set(ctx context.Context, settings proxmox.Settings) error {
	return m.Edit(ctx, func() (proxmox.Settings, error) { return maps.Clone(settings), nil })
}
