package proxmox

import (
	"context"
	"net/url"
)

// Permissions is what the caller holds, by path. A path with nothing is left out.
type Permissions map[string]Grants

// Grants maps each privilege that is held to whether it propagates.
type Grants map[string]Bool

// Has tells whether a privilege is held, propagating or not.
func (g Grants) Has(privilege string) bool {
	_, held := g[privilege]
	return held
}

// Permissions asks about one path, or with "" about the top paths and those that have an ACL or a pool.
func (c *Client) Permissions(ctx context.Context, path string) (Permissions, error) {
	params := url.Values{}
	setIfAny(params, "path", path)
	permissions := Permissions{}
	err := c.Get(ctx, Path("access", "permissions"), params, &permissions)
	return permissions, err
}
