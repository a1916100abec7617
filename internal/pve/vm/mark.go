package vm

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/seedupload"
)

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

func (m *Machine) Roll() mark.Roll {
	if m.Mark == nil {
		return mark.Roll{}
	}
	return m.Mark.Roll
}

// Swapped tells whether a rebuild's new disks are in place.
func (m *Machine) Swapped() bool {
	r := m.Roll()
	return r.Swapped || r.Old != "" && !slices.ContainsFunc(m.Config.Current.Drives(), func(d proxmox.Drive) bool {
		return slices.Contains(r.OldVolumes(), d.Volume())
	})
}

// Built names what the boot disk was last rebuilt from.
func (m *Machine) Built() string {
	if m.Swapped() {
		return m.Mark.Roll.Target
	}
	return ptr.Deref(m.Mark, mark.Node{}).Built
}

// UploadsLeft is what the next write of the mark has to list.
func (m *Machine) UploadsLeft() seedupload.List {
	return m.Uploads.Left(ptr.Deref(m.Mark, mark.Node{}).Uploads)
}

// Upload sends a seed image once the mark lists it, so that not even a killed apply loses track of it.
func (m *Machine) Upload(ctx context.Context, f seedupload.File, image []byte) error {
	if !slices.Contains(ptr.Deref(m.Mark, mark.Node{}).Uploads.Files(), f) {
		if err := m.EditMark(ctx, func(mk *mark.Node) { mk.Uploads = m.UploadsLeft().With(f.Host, f.Volume()) }); err != nil {
			return err
		}
	}
	return m.Uploads.Send(ctx, m.API, f, image)
}

// EraseUploads leaves the mark to its next write.
func (m *Machine) EraseUploads(ctx context.Context) {
	m.Uploads.Erase(ctx, m.API, m.UploadsLeft())
}

// ClearUploads erases the uploads and takes them off the mark. It leaves them to an unfinished roll, whose swap may be reading one.
func (m *Machine) ClearUploads(ctx context.Context) error {
	if m.UploadsLeft() == "" || m.Roll().Kind != "" {
		return nil
	}
	m.EraseUploads(ctx)
	return m.EditMark(ctx, func(mk *mark.Node) { mk.Uploads = m.UploadsLeft() })
}
