package ceph

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

const imagesListed = 10

// Delete removes the client if it still has this key, and the pool if that is asked for, ours, empty and unused.
func (a *Admin) Delete(ctx context.Context, spec Spec, key string) error {
	writing.Lock()
	defer writing.Unlock()
	client, err := a.Client(ctx, spec.Name)
	if err != nil {
		return err
	}
	if client != nil && client.Key != key {
		problem.Warn(ctx, KeyChangedWarning(spec.Name))
		return nil
	}
	unwanted, err := a.poolToDelete(ctx, spec)
	if err != nil {
		return err
	}
	if unwanted != nil {
		if err := a.deletePool(ctx, spec, client, unwanted); err != nil {
			return err
		}
	}
	if err := a.removePoolMarks(ctx, spec); err != nil {
		return err
	}
	// The client goes last: once it is gone, a refresh drops the resource with whatever is left to do.
	_, err = a.ceph(ctx, "auth", "rm", "client."+spec.Name)
	return err
}

func (a *Admin) deletePool(ctx context.Context, spec Spec, client *Client, pool *proxmox.CephPool) error {
	if err := a.checkUnused(ctx, spec); err != nil {
		return err
	}
	if err := a.checkEmpty(ctx, pool); err != nil {
		return err
	}
	if client != nil {
		if _, err := a.ceph(ctx, "auth", "caps", "client."+spec.Name, "mon", Caps(spec.Pool)["mon"]); err != nil {
			return err
		}
		// The key could make an image until a moment ago.
		if err := a.checkEmpty(ctx, pool); err != nil {
			_, restoring := a.ceph(context.WithoutCancel(ctx), capsCommand("caps", spec)...)
			return errors.Join(err, restoring)
		}
	}
	if err := a.api.DeleteCephPool(ctx, a.host, spec.Pool); err != nil {
		return problem.New("The Ceph pool "+spec.Pool+" may be left behind",
			"%w\n\nIts client can no longer use it. Destroy again to finish, or apply the resource to give the client its caps back.", err)
	}
	return nil
}

// removePoolMarks removes the client's marks of a pool that is gone.
func (a *Admin) removePoolMarks(ctx context.Context, spec Spec) error {
	if !spec.DeletePool {
		return nil
	}
	if pool, err := a.Pool(ctx, spec.Pool); pool != nil || err != nil {
		return err
	}
	for _, key := range []string{resizeMarkKey(spec.Pool), poolMarkKey(spec.Pool)} {
		m, err := a.readMark(ctx, key)
		if err == nil && m.Client == spec.Name {
			err = a.removeMark(ctx, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// KeyChangedWarning is the warning for a client that no longer has the key in state.
func KeyChangedWarning(name string) *problem.Problem {
	return problem.New("The Ceph client "+name+" has another key",
		"It was made again or its key was rotated, so it may be someone else's. It is left alone and no longer managed here. If it is yours, import it.")
}

func (a *Admin) poolToDelete(ctx context.Context, spec Spec) (*proxmox.CephPool, error) {
	if !spec.DeletePool {
		return nil, nil
	}
	pool, err := a.Pool(ctx, spec.Pool)
	if pool == nil {
		return nil, err
	}
	owned, err := a.Owns(ctx, spec.Name, pool)
	if owned || err != nil {
		return pool, err
	}
	problem.Warn(ctx, problem.New("The Ceph pool "+spec.Pool+" is kept",
		"delete_on_destroy deletes only a pool that was created for this client. This one was not, and others may use it."))
	return nil, nil
}

func (a *Admin) checkEmpty(ctx context.Context, pool *proxmox.CephPool) error {
	contents, err := a.images(ctx, pool.Name)
	if err != nil {
		return err
	}
	for _, application := range pool.Applications {
		if application != "rbd" {
			contents = append(contents, "the data of "+application)
		}
	}
	if len(contents) == 0 {
		return nil
	}
	if rest := len(contents) - imagesListed; rest > 0 {
		contents = append(contents[:imagesListed], fmt.Sprintf("%d more", rest))
	}
	return problem.At("pool.delete_on_destroy", "The Ceph pool "+pool.Name+" is not empty",
		"It holds %s, so it is not deleted. Delete the PersistentVolumes and purge the trash, or apply delete_on_destroy = false to keep the pool.",
		strings.Join(contents, ", "))
}

// images lists those of every namespace, with their trash.
func (a *Admin) images(ctx context.Context, pool string) ([]string, error) {
	type named struct{ Name string }
	var namespaces []named
	if err := a.rbdJSON(ctx, &namespaces, "namespace", "ls", "--pool", pool); err != nil {
		return nil, err
	}
	var images []string
	for _, namespace := range append([]named{{}}, namespaces...) {
		where, prefix := []string{"--pool", pool}, ""
		if namespace.Name != "" {
			where, prefix = append(where, "--namespace", namespace.Name), namespace.Name+"/"
		}
		var live []string
		if err := a.rbdJSON(ctx, &live, slices.Concat([]string{"ls"}, where)...); err != nil {
			return nil, err
		}
		var trashed []named
		if err := a.rbdJSON(ctx, &trashed, slices.Concat([]string{"trash", "ls", "--all"}, where)...); err != nil {
			return nil, err
		}
		for _, image := range live {
			images = append(images, prefix+image)
		}
		for _, image := range trashed {
			images = append(images, prefix+image.Name+" (in the trash)")
		}
	}
	return images, nil
}

// Ceph takes `pool=NAME` and `pool NAME`, with the name bare or in either kind of quotes.
var poolInCaps = regexp.MustCompile(`\bpool(?:\s*=\s*|\s+)("[^"]*"|'[^']*'|[^\s,;]+)`)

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
