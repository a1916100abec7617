package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
)

const uploadConfig = `resource "pve_k8s_template" "image" {
  name    = "uploaded"
  storage = "ceph-vm"
  image   = { path = "disk.raw" }
}
`

// upload makes a template of a sparse file, which takes no room here and is still read and sent in full.
func (b bench) upload(ctx context.Context) (outcome, error) {
	s, err := b.open(ctx, b.ours, b.hosts, 0)
	if err != nil {
		return outcome{}, err
	}
	defer s.Close()
	size := int64(b.imageMiB) << 20
	if err := errors.Join(s.write("main.tf", uploadConfig), s.write("disk.raw", ""), os.Truncate(s.path("disk.raw"), size)); err != nil {
		return outcome{}, err
	}
	r, err := s.tofu(ctx, "apply", "-auto-approve")
	if err != nil {
		return outcome{}, err
	}
	guests, err := s.sim.guests(ctx, "/nodes/pve1/qemu")
	if err == nil && !slices.ContainsFunc(guests, func(g guest) bool { return g.Name == "uploaded" && g.MaxDisk == size }) {
		err = errors.New("no template has a disk of the image's size")
	}
	return outcome{title: fmt.Sprintf("Upload of a %d MiB image", b.imageMiB), rows: []row{r}, verdicts: []verdict{memoryUnder(r, 150)}}, err
}
