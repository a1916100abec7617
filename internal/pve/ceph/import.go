package ceph

import (
	"context"

	"terraform-provider-pve/internal/base/problem"
)

// Import returns an existing client's key and pool. It refuses a client that may do more than use one RBD pool.
func (a *Admin) Import(ctx context.Context, name string) (key, pool string, err error) {
	client, err := a.Client(ctx, name)
	if err != nil {
		return "", "", err
	}
	if client == nil {
		return "", "", problem.New("The Ceph client "+name+" does not exist", "`ceph auth ls` on a host lists those that do.")
	}
	pool, confined := client.onlyPool()
	if !confined {
		return "", "", problem.New("The Ceph client "+name+" is not one for a single RBD pool",
			"Its caps are %q, and managing it would take rights from whoever uses them. Create a new client, or first run:\n\n"+
				"  ceph auth caps client.%s mon 'profile rbd' osd 'profile rbd pool=POOL' mgr 'profile rbd pool=POOL'", client.Caps, name)
	}
	return client.Key, pool, nil
}
