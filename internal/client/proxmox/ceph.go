package proxmox

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// CephPool is a pool of the Ceph cluster that Proxmox runs.
type CephPool struct {
	CephPoolSettings
	// ID is never used again once the pool is deleted.
	ID           int64
	Name         string
	Erasure      bool
	Applications []string
}

// CephPoolSettings leaves alone whatever is zero.
type CephPoolSettings struct {
	Size, MinSize int64
	// Autoscale is on, warn or off.
	Autoscale string
}

func (s CephPoolSettings) params() url.Values {
	params := url.Values{}
	if s.Size != 0 {
		params.Set("size", strconv.FormatInt(s.Size, 10))
	}
	if s.MinSize != 0 {
		params.Set("min_size", strconv.FormatInt(s.MinSize, 10))
	}
	setIfAny(params, "pg_autoscale_mode", s.Autoscale)
	return params
}

// CephPool returns nil if there is no such pool. The host must have Ceph installed.
func (c *Client) CephPool(ctx context.Context, host, name string) (*CephPool, error) {
	var rows []struct {
		Pool, Size   Int
		Type         Text
		Name         Text                       `json:"pool_name"`
		MinSize      Int                        `json:"min_size"`
		Autoscale    Text                       `json:"pg_autoscale_mode"`
		Applications map[string]json.RawMessage `json:"application_metadata"`
	}
	if err := c.Get(ctx, Path("nodes", host, "ceph", "pool"), nil, &rows); err != nil {
		return nil, err
	}
	for _, row := range rows {
		if string(row.Name) == name {
			return &CephPool{
				CephPoolSettings: CephPoolSettings{Size: int64(row.Size), MinSize: int64(row.MinSize), Autoscale: string(row.Autoscale)},
				ID:               int64(row.Pool), Name: name, Erasure: row.Type == "erasure", Applications: slices.Sorted(maps.Keys(row.Applications)),
			}, nil
		}
	}
	return nil, nil
}

// CreateCephPool makes a replicated pool for RBD. If it exists, Proxmox reconfigures it, so look first.
func (c *Client) CreateCephPool(ctx context.Context, host, name string, settings CephPoolSettings) error {
	params := settings.params()
	params.Set("name", name)
	params.Set("application", "rbd")
	// Ceph refuses more than 250 placement groups on an OSD, which two pools of Proxmox's 128 exceed
	// on three OSDs. The autoscaler would bring an empty pool down to this number anyway.
	if settings.Autoscale == "on" {
		params.Set("pg_num", "32")
	}
	return c.Task(ctx, http.MethodPost, Path("nodes", host, "ceph", "pool"), params)
}

func (c *Client) UpdateCephPool(ctx context.Context, host, name string, settings CephPoolSettings) error {
	return c.Task(ctx, http.MethodPut, Path("nodes", host, "ceph", "pool", name), settings.params())
}

// DeleteCephPool deletes a pool with all that it holds. Proxmox protects only its own guests' disks.
func (c *Client) DeleteCephPool(ctx context.Context, host, name string) error {
	return c.Task(ctx, http.MethodDelete, Path("nodes", host, "ceph", "pool", name), nil)
}

// CephPoolStorages names the RBD storages that keep images or their data in a pool of this name.
// It leaves out those that the caller may not see.
func (c *Client) CephPoolStorages(ctx context.Context, pool string) ([]string, error) {
	var rows []struct {
		Storage, Pool Text
		DataPool      Text `json:"data-pool"`
	}
	if err := c.Get(ctx, Path("storage"), url.Values{"type": {"rbd"}}, &rows); err != nil && !IsForbidden(err) {
		return nil, err
	}
	var names []string
	for _, row := range rows {
		if cmp.Or(string(row.Pool), "rbd") == pool || string(row.DataPool) == pool {
			names = append(names, string(row.Storage))
		}
	}
	slices.Sort(names)
	return names, nil
}

// CephPublicNetworks returns the CIDRs of public_network, from ceph.conf or the monitors' database.
func (c *Client) CephPublicNetworks(ctx context.Context, host string) ([]string, error) {
	var sections map[string]map[string]Text
	err := c.Get(ctx, Path("nodes", host, "ceph", "cfg", "value"), url.Values{"config-keys": {"global:public-network"}}, &sections)
	networks := strings.FieldsFunc(string(sections["global"]["public-network"]), func(r rune) bool { return strings.ContainsRune(",; \t", r) })
	for i, network := range networks {
		// Proxmox's wizard writes a host's own address there.
		if prefix, err := netip.ParsePrefix(network); err == nil {
			networks[i] = prefix.Masked().String()
		}
	}
	return networks, err
}
