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

// PendingMinSize returns the min_size that a change of the pool's size has yet to restore, or 0.
func (a *Admin) PendingMinSize(ctx context.Context, client string, pool *proxmox.CephPool) (int64, error) {
	m, err := a.readMark(ctx, resizeMarkKey(pool.Name))
	if m.Client != client || m.PoolID != pool.ID {
		return 0, err
	}
	return m.MinSize, err
}

// reconfigure changes a pool that is in use. Between the two calls of a new size Ceph may have
// lowered min_size to 1, which would pass for the user's choice, so a mark keeps the one to restore.
func (a *Admin) reconfigure(ctx context.Context, spec Spec, found *proxmox.CephPool) (proxmox.CephPoolSettings, error) {
	pendingMinSize, err := a.PendingMinSize(ctx, spec.Name, found)
	if err != nil {
		return found.CephPoolSettings, err
	}
	spec.MinSize = cmp.Or(spec.MinSize, pendingMinSize)
	want, err := ResolveSettings(spec, found)
	key, resizes := resizeMarkKey(found.Name), want.Size != found.Size
	if err == nil && resizes {
		err = a.writeMark(ctx, key, mark{Client: spec.Name, Pool: found.Name, PoolID: found.ID, MinSize: want.MinSize})
	}
	if err == nil {
		err = a.configure(ctx, found, want)
	}
	if err == nil && (resizes || pendingMinSize != 0) {
		err = a.removeMark(ctx, key)
	}
	return want, err
}

// WarnOfExistingPool says what using a pool that exists would change, and what is amiss with it.
func WarnOfExistingPool(ctx context.Context, found *proxmox.CephPool, want proxmox.CephPoolSettings) {
	if changes := describeChanges(found.CephPoolSettings, want); len(changes) > 0 {
		problem.Warn(ctx, problem.At("pool", "The existing Ceph pool "+found.Name+" will be changed",
			"Applying changes its %s, for all who use it, and Ceph may move data. To leave a setting as it is, remove it from pool.", strings.Join(changes, ", ")))
	}
	if want.MinSize < 2 {
		problem.Warn(ctx, problem.At("pool", "The Ceph pool "+found.Name+" risks its data",
			"With its min_size of 1, Ceph confirms writes that are on one disk alone. Set pool.min_size to 2."))
	}
	if len(found.Applications) == 0 {
		problem.Warn(ctx, problem.At("pool.name", "The Ceph pool "+found.Name+" is not initialised for RBD",
			"An existing pool is left as it is. If nothing else uses it, run `rbd pool init %s` on a host.", found.Name))
	}
}

// WarnOfLowMinSize covers what no plan shows: a setting that pool does not name is left as it is found.
func WarnOfLowMinSize(ctx context.Context, pool *proxmox.CephPool) {
	if pool.MinSize >= 2 {
		return
	}
	options := "--min_size 2"
	if pool.Size < 2 {
		options = "--size 3 " + options
	}
	problem.Warn(ctx, problem.New("The Ceph pool "+pool.Name+" risks its data",
		"Its min_size was lowered to %d, so Ceph confirms writes that are on one disk alone. Run `pveceph pool set %s %s` on a host.",
		pool.MinSize, pool.Name, options))
}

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

// WarnOfStorages warns if Proxmox keeps its guests' disks in the pool.
func (c *Cluster) WarnOfStorages(ctx context.Context, pool string) error {
	storages, err := c.storagesOn(ctx, pool)
	if len(storages) > 0 {
		problem.Warn(ctx, problem.At("pool.name", "The Ceph pool "+pool+" is shared with Proxmox's guests",
			"It is used by %s, so whoever has the key can read and delete the VMs' disks. Name a pool for Kubernetes alone.", strings.Join(storages, ", ")))
	}
	return err
}
