package vm

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/seedupload"
)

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
