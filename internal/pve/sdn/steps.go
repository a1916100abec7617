package sdn

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// step stages one change. from is nil for a creation and to for a deletion; for an update both
// hold only the settings that differ. Swapping them undoes it.
type step struct {
	object   proxmox.SDNObject
	from, to proxmox.Settings
}

func (t step) run(ctx context.Context, api *proxmox.Client, lock proxmox.SDNLock) error {
	switch {
	case t.from == nil:
		return api.CreateSDN(ctx, lock, t.object, t.to)
	case t.to == nil:
		return api.DeleteSDN(ctx, lock, t.object)
	}
	return api.UpdateSDN(ctx, lock, t.object, t.to)
}

// undo succeeds too when the step never took effect.
func (t step) undo(ctx context.Context, api *proxmox.Client, lock proxmox.SDNLock) error {
	err := step{t.object, t.to, t.from}.run(ctx, api, lock)
	if t.from == nil && proxmox.Says(err, "does not exist") || t.to == nil && proxmox.Says(err, "already defined") {
		return nil
	}
	return err
}

func (s *snapshot) stepsTo(n Network) (steps []step) {
	if controller := s.find(proxmox.SDNController, n.Controller); controller.Latest() == nil {
		steps = append(steps, step{controller, nil, proxmox.Settings{"type": "evpn", "asn": decimal(n.ASN), "peers": strings.Join(s.peers(), ",")}})
	}
	// An unfinished create may have had another range.
	if old := s.find(proxmox.SDNSubnet, s.markedSubnet(n.Name)); old.State == "new" && old.ID != n.subnetID() {
		steps = append(steps, step{old, old.Staged, nil})
	}
	for _, want := range n.objects() {
		found := s.find(want.Kind, want.ID).Staged
		if found == nil {
			steps = append(steps, step{want, nil, want.Staged})
			continue
		}
		change := step{want, proxmox.Settings{}, proxmox.Settings{}}
		for key, value := range want.Staged {
			if found[key] != value {
				change.from[key], change.to[key] = found[key], value
			}
		}
		if len(change.to) > 0 {
			steps = append(steps, change)
		}
	}
	return steps
}

func (s *snapshot) stepsToDelete(name string) (steps []step) {
	for _, o := range slices.Backward(s.objects) {
		if s.owns(name, o) && o.Staged != nil {
			steps = append(steps, step{o, o.Staged, nil})
		}
	}
	return steps
}
