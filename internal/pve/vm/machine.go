// Package vm acts on one Proxmox VM, for nodes, templates and snapshots alike.
//
// Find returns a Machine only if the VM with that id is still the one that is meant, and Create makes one.
// A Machine's methods wait out locks, follow migrations, survive lost replies (see Retry), and go through
// HA for a VM that HA manages. Read find.go first, then machine.go and retry.go.
package vm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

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
	// Listed is the VM's row in the cluster listing. It is zero if FindOn needed no listing.
	Listed proxmox.Guest
	Config proxmox.VMConfig
	// Notes and Mark are the two parts of the description. Mark is nil unless the VM is a node's.
	Notes string
	Mark  *mark.Node
	// Uploads tracks the cloud-init images that were sent or erased since the mark was last written.
	Uploads seedupload.Tracker
	// owners has the owner of each volume whose name does not tell.
	owners map[string]int
}

// Edit writes those of the wanted settings that differ. want runs again if the VM has changed.
func (m *Machine) Edit(ctx context.Context, want func() (proxmox.Settings, error)) error {
	return m.Retry(ctx, func() error {
		changes, err := want()
		if err != nil {
			return err
		}
		if err := m.spellTags(ctx, changes); err != nil {
			return err
		}
		maps.DeleteFunc(changes, m.hasValue)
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

// spellTags puts the tags among the changes into the datacenter's case.
func (m *Machine) spellTags(ctx context.Context, changes proxmox.Settings) error {
	if changes["tags"] == strings.ToLower(changes["tags"]) {
		return nil
	}
	datacenter, err := m.inventory.Datacenter(ctx)
	changes["tags"] = strings.Join(datacenter.SpellTags(m.Config.Next.Tags(), changes.Tags()), ";")
	return err
}

func (m *Machine) hasValue(key, value string) bool {
	if key == "description" {
		return mark.NormalizeNotes(m.Config.Next[key]) == value
	}
	return m.Config.Next[key] == value
}

// noteWritten updates Config.Next in place of reading the VM back. It clears the digest and leaves Config.Current
// stale, so whoever needs either has to reload.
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

// EditMark changes the VM's mark, and reads the VM again.
func (m *Machine) EditMark(ctx context.Context, change func(*mark.Node)) error {
	err := m.Edit(ctx, func() (proxmox.Settings, error) {
		if m.Mark == nil {
			return nil, fmt.Errorf("the mark has been removed from the notes of VM %d; apply again to restore it", m.At.ID)
		}
		changed := *m.Mark
		change(&changed)
		return proxmox.Settings{"description": changed.Description(m.Notes)}, nil
	})
	if err != nil {
		return err
	}
	return m.Reload(ctx)
}

// MarkOrZero returns a copy of the VM's mark, which is zero if it has none.
func (m *Machine) MarkOrZero() mark.Node { return ptr.Deref(m.Mark, mark.Node{}) }

// Roll returns the roll in the VM's mark, whose Kind is empty if none is under way.
func (m *Machine) Roll() mark.Roll { return m.MarkOrZero().Roll }

// Swapped tells whether a rebuild's new disks are in place, even if the mark does not say so yet.
func (m *Machine) Swapped() bool {
	r := m.Roll()
	return r.Swapped || r.Old != "" && !slices.ContainsFunc(m.Config.Current.Drives(), func(d proxmox.Drive) bool {
		return slices.Contains(r.OldVolumes(), d.Volume())
	})
}

// Built identifies the rebuild that made the boot disk. It is empty if there has been none.
func (m *Machine) Built() string {
	if m.Swapped() {
		return m.Mark.Roll.Target
	}
	return m.MarkOrZero().Built
}

// UploadsLeft lists the cloud-init images that may still be on a host. The next write of the mark has to list them.
func (m *Machine) UploadsLeft() seedupload.List {
	return m.Uploads.Left(m.MarkOrZero().Uploads)
}

// Upload sends a seed image once the mark lists it, so that not even a killed apply loses track of it.
func (m *Machine) Upload(ctx context.Context, f seedupload.File, image []byte) error {
	if !slices.Contains(m.MarkOrZero().Uploads.Files(), f) {
		if err := m.EditMark(ctx, func(mk *mark.Node) { mk.Uploads = m.UploadsLeft().With(f.Host, f.Volume()) }); err != nil {
			return err
		}
	}
	return m.Uploads.Send(ctx, m.API, f, image)
}

// EraseUploads erases the uploaded images. The mark lists them until its next write.
func (m *Machine) EraseUploads(ctx context.Context) {
	m.Uploads.Erase(ctx, m.API, m.UploadsLeft())
}

// ClearUploads erases the uploads and takes them off the mark. It does nothing during a roll, whose disk swap may
// be reading one.
func (m *Machine) ClearUploads(ctx context.Context) error {
	if m.UploadsLeft() == "" || m.Roll().Kind != "" {
		return nil
	}
	m.EraseUploads(ctx)
	return m.EditMark(ctx, func(mk *mark.Node) { mk.Uploads = m.UploadsLeft() })
}
