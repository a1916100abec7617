package ceph

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// Pool is a pool, and whether it was made for the client in question.
type Pool struct {
	proxmox.CephPoolSettings
	Owned bool
}

var defaultSettings = proxmox.CephPoolSettings{Size: 3, MinSize: 2, Autoscale: "on"}

// override returns base with the settings that the user gave. Ceph's mode "warn" does not scale, so it will do for false.
func (s Spec) override(base proxmox.CephPoolSettings) proxmox.CephPoolSettings {
	base.Size, base.MinSize = cmp.Or(s.Size, base.Size), cmp.Or(s.MinSize, base.MinSize)
	switch {
	case s.Autoscale == nil:
	case *s.Autoscale:
		base.Autoscale = "on"
	case base.Autoscale == "on":
		base.Autoscale = "off"
	}
	return base
}

// ResolveSettings returns the settings that the pool will have, or why it cannot serve. found is nil for a new pool.
func ResolveSettings(spec Spec, found *proxmox.CephPool) (proxmox.CephPoolSettings, error) {
	base := defaultSettings
	if found != nil {
		base = found.CephPoolSettings
	}
	want := spec.override(base)
	switch {
	case found != nil && found.Erasure:
		return want, problem.At("pool.name", "The Ceph pool "+spec.Pool+" is erasure-coded",
			"RBD keeps its images' headers only in a replicated pool. Name one, or a pool that does not exist yet.")
	case found != nil && len(found.Applications) > 0 && !slices.Contains(found.Applications, "rbd"):
		return want, problem.At("pool.name", "The Ceph pool "+spec.Pool+" is not for RBD",
			"It serves %s, whose data the key could overwrite. Name another pool.", strings.Join(found.Applications, " and "))
	case want.MinSize > want.Size:
		return want, problem.At("pool", "The Ceph pool "+spec.Pool+" could never take a write",
			"Its min_size would be %d and its size %d. Set both, with min_size no larger than size.", want.MinSize, want.Size)
	}
	return want, nil
}

// describeChanges describes what going from one to the other changes.
func describeChanges(from, to proxmox.CephPoolSettings) []string {
	var list []string
	if from.Size != to.Size {
		list = append(list, fmt.Sprintf("size from %d to %d", from.Size, to.Size))
	}
	if from.MinSize != to.MinSize {
		list = append(list, fmt.Sprintf("min_size from %d to %d", from.MinSize, to.MinSize))
	}
	if from.Autoscale != to.Autoscale {
		list = append(list, fmt.Sprintf("autoscaling from %s to %s", from.Autoscale, to.Autoscale))
	}
	return list
}

// Owns reports whether this very pool was made for the client, and not just one of its name.
func (a *Admin) Owns(ctx context.Context, client string, pool *proxmox.CephPool) (bool, error) {
	m, err := a.readMark(ctx, poolMarkKey(pool.Name))
	return m.Client == client && m.PoolID != 0 && m.PoolID == pool.ID, err
}

func (a *Admin) ensurePool(ctx context.Context, spec Spec) (*Pool, error) {
	m, err := a.readMark(ctx, poolMarkKey(spec.Pool))
	if err != nil {
		return nil, err
	}
	found, err := a.Pool(ctx, spec.Pool)
	if err != nil {
		return nil, err
	}
	if unfinished := found == nil || m.Client == spec.Name && m.PoolID == 0; !unfinished {
		want, err := a.reconfigure(ctx, spec, found)
		return &Pool{CephPoolSettings: want, Owned: m.Client == spec.Name && m.PoolID == found.ID}, err
	}
	fresh := spec.override(defaultSettings)
	spec.Size, spec.MinSize, spec.Autoscale = fresh.Size, fresh.MinSize, new(fresh.Autoscale == "on")
	want, err := ResolveSettings(spec, found)
	if err != nil {
		return nil, err
	}
	if found == nil {
		if found, err = a.createPool(ctx, spec, want); err != nil {
			return nil, err
		}
	}
	if err := a.configure(ctx, found, want); err != nil {
		return nil, err
	}
	if _, err = a.run(ctx, "rbd", "pool", "init", "--pool", spec.Pool); err == nil {
		err = a.writeMark(ctx, poolMarkKey(spec.Pool), mark{Client: spec.Name, Pool: spec.Pool, PoolID: found.ID})
	}
	return &Pool{CephPoolSettings: want, Owned: true}, err
}

// configure sends only what differs. A new size makes Ceph work min_size out afresh, and within one
// call Proxmox skips a min_size that was right before that. So the size goes in a call of its own.
func (a *Admin) configure(ctx context.Context, found *proxmox.CephPool, want proxmox.CephPoolSettings) error {
	var rest proxmox.CephPoolSettings
	if found.Size != want.Size {
		if err := a.api.UpdateCephPool(ctx, a.host, found.Name, proxmox.CephPoolSettings{Size: want.Size}); err != nil {
			return err
		}
	}
	if found.Size != want.Size || found.MinSize != want.MinSize {
		rest.MinSize = want.MinSize
	}
	if found.Autoscale != want.Autoscale {
		rest.Autoscale = want.Autoscale
	}
	if rest == (proxmox.CephPoolSettings{}) {
		return nil
	}
	return a.api.UpdateCephPool(ctx, a.host, found.Name, rest)
}

func (a *Admin) createPool(ctx context.Context, spec Spec, want proxmox.CephPoolSettings) (*proxmox.CephPool, error) {
	if err := a.writeMark(ctx, poolMarkKey(spec.Pool), mark{Client: spec.Name, Pool: spec.Pool}); err != nil {
		return nil, err
	}
	failure := a.api.CreateCephPool(ctx, a.host, spec.Pool, want)
	found, err := a.Pool(ctx, spec.Pool)
	switch {
	case err != nil:
		return nil, cmp.Or(failure, err)
	case found != nil && (failure == nil || found.CephPoolSettings == want): // Perhaps only the reply was lost.
		return found, nil
	case found == nil && !proxmox.IsOutcomeUnknown(failure):
		// Left there, the mark would claim a pool of this name that someone makes later.
		err = a.removeMark(ctx, poolMarkKey(spec.Pool))
	}
	return nil, cmp.Or(failure, err, fmt.Errorf("the Ceph pool %s is missing, though Proxmox reported it created; apply again", spec.Pool))
}
