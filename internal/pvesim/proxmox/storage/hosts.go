package storage

import "terraform-provider-pve/internal/pvesim/core/cluster"

// freshVolume is where a volume was made, and how often each other host has looked for it since.
type freshVolume struct {
	madeOn *cluster.Host
	looks  map[*cluster.Host]int
}

func (r Volume) noteMade(h *cluster.Host) {
	if r.LateLooks > 0 && r.Shared() {
		r.fresh[r.Name] = &freshVolume{h, map[*cluster.Host]int{}}
	}
}

// isLate plays a host's cache of a shared storage. It counts looks and not seconds, so that no test depends on a clock.
func (r Volume) isLate(h *cluster.Host) bool {
	fresh := r.fresh[r.Name]
	if fresh == nil || fresh.madeOn == h {
		return false
	}
	fresh.looks[h]++
	return fresh.looks[h] <= r.LateLooks
}

// Replicate gives another host a copy of a local image, under the same name.
func (r Volume) Replicate(from, to *cluster.Host) {
	if img := r.Image(from); img != nil {
		replica := *img
		replica.OS = img.OS.copied()
		r.Images[r.key(to, r.Name)] = &replica
	}
}
