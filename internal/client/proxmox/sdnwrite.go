package proxmox

import (
	"context"
	"net/url"
	"strings"
)

// SDNLock is the token of Proxmox 9's SDN lock. It is empty on 8, which has none.
type SDNLock string

func (l SDNLock) params() url.Values {
	params := url.Values{}
	setIfAny(params, "lock-token", string(l))
	return params
}

// IsSDNLocked reports that someone else holds the SDN lock.
func IsSDNLocked(err error) bool { return Says(err, "invalid lock token") }

// LockSDN takes the lock even while changes are pending: the caller judges whose they are.
func (c *Client) LockSDN(ctx context.Context) (SDNLock, error) {
	var token Text
	err := c.Post(ctx, "/cluster/sdn/lock", url.Values{"allow-pending": {"1"}}, &token)
	return SDNLock(token), err
}

// UnlockSDN releases the lock, unless it has passed to someone else.
func (c *Client) UnlockSDN(ctx context.Context, lock SDNLock) error {
	if err := c.Delete(ctx, "/cluster/sdn/lock", lock.params(), nil); !IsSDNLocked(err) {
		return err
	}
	return nil
}

// CommitSDN applies everyone's staged changes, releases the lock, and returns the task that reloads the hosts.
func (c *Client) CommitSDN(ctx context.Context, lock SDNLock) (string, error) {
	params := lock.params()
	if lock != "" {
		params.Set("release-lock", "1") // The handler ignores the schema's default.
	}
	var upid Text
	err := c.Put(ctx, "/cluster/sdn", params, &upid)
	return string(upid), err
}

func (o SDNObject) collection() string {
	if o.Kind == SDNSubnet {
		return Path("cluster", "sdn", "vnets", o.VNet, "subnets")
	}
	return Path("cluster", "sdn", o.Kind+"s")
}

// SDNSubnetID is how Proxmox addresses a subnet.
func SDNSubnetID(zone, cidr string) string { return zone + "-" + strings.Replace(cidr, "/", "-", 1) }

// SDNSubnetCIDR is the inverse of SDNSubnetID.
func SDNSubnetCIDR(id string) string {
	_, rest, _ := strings.Cut(id, "-")
	return strings.Replace(rest, "-", "/", 1)
}

// CreateSDN stages a new object with the settings that are not empty.
func (c *Client) CreateSDN(ctx context.Context, lock SDNLock, o SDNObject, settings Settings) error {
	params := lock.params()
	for key, value := range settings {
		setIfAny(params, key, value)
	}
	params.Set(string(o.Kind), o.ID)
	if o.Kind == SDNSubnet {
		// A listing holds these too, but Proxmox derives them.
		for _, key := range []string{"id", "cidr", "network", "mask", "zone", "vnet"} {
			params.Del(key)
		}
		if strings.HasPrefix(params.Get("dhcp-range"), "[") {
			params.Del("dhcp-range")
		}
		params.Set("subnet", SDNSubnetCIDR(o.ID))
	}
	return c.Post(ctx, o.collection(), params, nil)
}

// UpdateSDN stages changes. An empty value deletes the setting.
func (c *Client) UpdateSDN(ctx context.Context, lock SDNLock, o SDNObject, changes Settings) error {
	return c.Put(ctx, o.collection()+Path(o.ID), changes.asChange(lock.params()), nil)
}

// DeleteSDN stages a deletion.
func (c *Client) DeleteSDN(ctx context.Context, lock SDNLock, o SDNObject) error {
	return c.Delete(ctx, o.collection()+Path(o.ID), lock.params(), nil)
}

// SDNBridgesOf returns the bridges that a VM or container uses now or after its next start, and its description.
func (c *Client) SDNBridgesOf(ctx context.Context, guest Guest) (bridges []string, description string, err error) {
	kind := "qemu"
	if guest.Container {
		kind = "lxc"
	}
	var rows []struct{ Key, Value, Pending Text }
	err = c.Get(ctx, Path("nodes", guest.Host, kind, guest.ID, "pending"), nil, &rows)
	for _, row := range rows {
		switch {
		case row.Key == "description":
			description = string(row.Value)
		case strings.HasPrefix(string(row.Key), "net"):
			bridges = append(bridges, ParseProperties(string(row.Value)).Get("bridge"), ParseProperties(string(row.Pending)).Get("bridge"))
		}
	}
	return bridges, description, err
}
