package ceph

import (
	"context"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// Ceph takes `pool=NAME` and `pool NAME`, with the name bare or in either kind of quotes.
var poolInCaps = regexp.MustCompile(`\bpool(?:\s*=\s*|\s+)("[^"]*"|'[^']*'|[^\s,;]+)`)

// WarnOfStorages warns if Proxmox keeps its guests' disks in the pool.
func (c *Cluster) WarnOfStorages(ctx context.Context, pool string) error {
	storages, err := c.storagesOn(ctx, pool)
	if len(storages) > 0 {
		problem.Warn(ctx, problem.At("pool.name", "The Ceph pool "+pool+" is shared with Proxmox's guests",
			"It is used by %s, so whoever has the key can read and delete the VMs' disks. Name a pool for Kubernetes alone.", strings.Join(storages, ", ")))
	}
	return err
}

func (c *Cluster) storagesOn(ctx context.Context, pool string) ([]string, error) {
	storages, err := c.api.CephPoolStorages(ctx, pool)
	for i, name := range storages {
		storages[i] = "the Proxmox storage " + name
	}
	return storages, err
}

// checkUnused refuses a pool that a storage or another client names.
func (a *Admin) checkUnused(ctx context.Context, spec Spec) error {
	users, err := a.storagesOn(ctx, spec.Pool)
	if err != nil {
		return err
	}
	var listing struct {
		Entries []struct {
			Entity string
			Caps   map[string]string
		} `json:"auth_dump"`
	}
	if err := a.cephJSON(ctx, &listing, "auth", "ls"); err != nil {
		return err
	}
	for _, entry := range listing.Entries {
		if entry.Entity != "client."+spec.Name && namesPool(entry.Caps, spec.Pool) {
			users = append(users, "Ceph's "+entry.Entity)
		}
	}
	if len(users) == 0 {
		return nil
	}
	return problem.At("pool.delete_on_destroy", "The Ceph pool "+spec.Pool+" is still in use",
		"It is used by %s, so neither it nor the client is deleted. Remove those or point them at another pool, "+
			"or apply delete_on_destroy = false to keep the pool.", strings.Join(users, ", "))
}

func namesPool(caps map[string]string, pool string) bool {
	for _, grants := range caps {
		for _, match := range poolInCaps.FindAllStringSubmatch(grants, -1) {
			if strings.Trim(match[1], `"'`) == pool {
				return true
			}
		}
	}
	return false
}
