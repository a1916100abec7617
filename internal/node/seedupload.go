package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/pve/seedupload"
)

// pendingUpload stands in pending_changes while the mark lists an upload, which makes a plan update the node.
const pendingUpload = "cloud_init_upload"

func (n *Node) hasUploadLeft() bool { return slices.Contains(n.Pending, pendingUpload) }

// uploadsLeft is what the next write of the mark has to list.
func (m *Machine) uploadsLeft() seedupload.List {
	return m.uploads.Left(valueOr(m.mark, mark{}).Uploads)
}

// upload sends a seed image once the mark lists it, so that not even a killed apply loses track of it.
func (m *Machine) upload(ctx context.Context, f seedupload.File, image []byte) error {
	if !slices.Contains(valueOr(m.mark, mark{}).Uploads.Files(), f) {
		if err := m.remark(ctx, func(mk *mark) { mk.Uploads = m.uploadsLeft().With(f.Host, f.Volume()) }); err != nil {
			return err
		}
	}
	return m.uploads.Send(ctx, m.service.api, f, image)
}

// eraseUploads leaves the mark to its next write.
func (m *Machine) eraseUploads(ctx context.Context) {
	m.uploads.Erase(ctx, m.service.api, m.uploadsLeft())
}

// clearUploads erases the uploads and takes them off the mark. It leaves them to an unfinished roll, whose swap may be reading one.
func (m *Machine) clearUploads(ctx context.Context) error {
	if m.uploadsLeft() == "" || m.roll().Kind != "" {
		return nil
	}
	m.eraseUploads(ctx)
	return m.remark(ctx, func(mk *mark) { mk.Uploads = m.uploadsLeft() })
}

// clearUploads is all of an update that changes nothing else. A host that is down does not fail it, and the next plan comes back.
func (s *Service) clearUploads(ctx context.Context, n *Node) error {
	if !n.hasUploadLeft() {
		return nil
	}
	m, err := s.find(ctx, n.Identity)
	if down, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, ErrOutOfReach) {
		problem.Warn(ctx, problem.New(down.Summary, "The cloud-init upload of %s waits for a later apply. %s", n.Spec.Name, down.Detail))
		return nil
	}
	if err == nil {
		err = m.clearUploads(ctx)
	}
	if err == nil {
		n.observe(m)
	}
	return ignoreGone(err)
}

// checkNoUploadLeft keeps a VM from being destroyed while its mark is all that leads to an upload.
func (m *Machine) checkNoUploadLeft(spec Spec) error {
	if drain.RemovalForced(spec.KubernetesName()) {
		return nil
	}
	var errs []error
	for _, f := range m.uploadsLeft().Files() {
		errs = append(errs, problem.New(fmt.Sprintf("VM %d is kept until its cloud-init upload is erased", m.at.ID),
			"%s on %s holds the user data of %s, and the warning says why it is still there. Mend that and run again. "+
				"To destroy the VM and leave the file, run again with %s=%s.", f.Volume(), f.Host, spec.Name, drain.ForceRemovalVariable, spec.KubernetesName()))
	}
	return errors.Join(errs...)
}
