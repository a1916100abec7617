package proxmox

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
)

type Pool struct {
	Name, Comment string
	Members       []PoolMember
}

// PoolMember is a guest or a storage.
type PoolMember struct {
	// Type is qemu, lxc or storage.
	Type    Text `json:"type"`
	VMID    Int  `json:"vmid"`
	Name    Text `json:"name"`
	Storage Text `json:"storage"`
}

// The calls below name the pool in a parameter, because /pools/NAME cannot reach nested pools.

// Pool returns nil when Proxmox says that the pool does not exist.
func (c *Client) Pool(ctx context.Context, name string) (*Pool, error) {
	var found []struct {
		Comment Text
		Members []PoolMember
	}
	err := c.Get(ctx, "/pools", url.Values{"poolid": {name}}, &found)
	switch {
	case poolMissing(err, name):
		return nil, nil
	case err != nil:
		return nil, err
	case len(found) != 1:
		return nil, fmt.Errorf("GET /pools returned %d pools for the name %q", len(found), name)
	}
	return &Pool{Name: name, Comment: string(found[0].Comment), Members: found[0].Members}, nil
}

// CreatePool fails if the pool exists.
func (c *Client) CreatePool(ctx context.Context, name, comment string) error {
	params := url.Values{"poolid": {name}}
	setIfAny(params, "comment", comment)
	return c.Post(ctx, "/pools", params, nil)
}

// UpdatePool sets the comment and leaves the members alone.
func (c *Client) UpdatePool(ctx context.Context, name, comment string) error {
	return c.Put(ctx, "/pools", url.Values{"poolid": {name}, "comment": {comment}}, nil)
}

// DeletePool deletes an empty pool. One that is already gone is success.
func (c *Client) DeletePool(ctx context.Context, name string) error {
	if err := c.Delete(ctx, "/pools", url.Values{"poolid": {name}}, nil); !poolMissing(err, name) {
		return err
	}
	return nil
}

func poolMissing(err error, name string) bool {
	return Says(err, "pool '"+name+"' does not exist")
}

// JoinPool puts a VM into a pool, out of any other.
func (c *Client) JoinPool(ctx context.Context, id int, pool string) error {
	err := c.Put(ctx, Path("pools"), url.Values{"poolid": {pool}, "vms": {strconv.Itoa(id)}, "allow-move": {"1"}}, nil)
	if Says(err, "is already a pool member") {
		return nil
	}
	return err
}

// LeavePool takes a VM out of a pool.
func (c *Client) LeavePool(ctx context.Context, id int, pool string) error {
	err := c.Put(ctx, Path("pools"), url.Values{"poolid": {pool}, "vms": {strconv.Itoa(id)}, "delete": {"1"}}, nil)
	if Says(err, "is not a pool member") {
		return nil
	}
	return err
}
