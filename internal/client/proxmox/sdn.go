package proxmox

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// SDNKind is a kind of SDN object. Those that the provider writes are spelled as the field that holds their id.
type SDNKind string

// The kinds of object that one apply commits.
const (
	SDNController SDNKind = "controller"
	SDNZone       SDNKind = "zone"
	SDNVNet       SDNKind = "vnet"
	SDNSubnet     SDNKind = "subnet"
	SDNFabric     SDNKind = "fabric"
	SDNPrefixList SDNKind = "prefix list"
	SDNRouteMap   SDNKind = "route map"
)

// SDNObject is one object, both as applied and as it will be after the next apply.
type SDNObject struct {
	Kind SDNKind
	ID   string
	// VNet is the one that a subnet belongs to.
	VNet string
	// State is new, changed or deleted, and empty when nothing is pending.
	State string
	// Running is nil for a new object, and Staged for a deleted one.
	Running, Staged Settings
}

func (o SDNObject) String() string { return string(o.Kind) + " " + o.ID }

// Latest is what is staged, or what still runs of a deleted object.
func (o SDNObject) Latest() Settings {
	if o.Staged == nil {
		return o.Running
	}
	return o.Staged
}

type sdnRow map[string]Text

// SDNObjects lists the controllers, zones, VNets and subnets that the caller may audit.
func (c *Client) SDNObjects(ctx context.Context) ([]SDNObject, error) {
	var all []SDNObject
	list := func(kind SDNKind, vnet string) error {
		var rows []sdnRow
		err := c.Get(ctx, SDNObject{Kind: kind, VNet: vnet}.collection(), url.Values{"pending": {"1"}}, &rows)
		for _, row := range rows {
			all = append(all, row.object(kind, vnet))
		}
		return err
	}
	for _, kind := range []SDNKind{SDNController, SDNZone, SDNVNet} {
		if err := list(kind, ""); err != nil {
			return nil, err
		}
	}
	for _, o := range all {
		// Proxmox does not list the subnets of a VNet that is staged as deleted.
		if o.Kind != SDNVNet || o.Staged == nil {
			continue
		}
		if err := list(SDNSubnet, o.ID); err != nil && !Says(err, "does not exist") {
			return nil, err
		}
	}
	return all, nil
}

func (r sdnRow) object(kind SDNKind, vnet string) SDNObject {
	o := SDNObject{Kind: kind, ID: string(r[string(kind)]), VNet: vnet, State: string(r["state"]), Running: Settings{}}
	for key, value := range r {
		if value != "" && key != "state" && key != "pending" && key != "digest" && key != string(kind) {
			o.Running[key] = string(value)
		}
	}
	o.Staged = maps.Clone(o.Running)
	var pending sdnRow
	_ = json.Unmarshal([]byte(r["pending"]), &pending) // It is absent when nothing is pending.
	for key, value := range pending {
		o.Staged[key] = string(value)
		if value == "deleted" && o.State == "changed" {
			delete(o.Staged, key)
		}
	}
	switch o.State {
	case "new":
		o.Running = nil
	case "deleted":
		o.Staged = nil
	}
	return o
}

// SDNFabrics lists the fabrics and their members, with only their ids and states. It needs Proxmox 9.
func (c *Client) SDNFabrics(ctx context.Context) ([]SDNObject, error) {
	var reply struct{ Fabrics, Nodes []sdnRow }
	err := c.Get(ctx, "/cluster/sdn/fabrics/all", url.Values{"pending": {"1"}}, &reply)
	var all []SDNObject
	for _, row := range append(reply.Fabrics, reply.Nodes...) {
		o := row.object(SDNFabric, "")
		id := o.Latest()["id"]
		if host := o.Latest()["node_id"]; host != "" {
			id = o.Latest()["fabric_id"] + " on " + host
		}
		all = append(all, SDNObject{Kind: SDNFabric, ID: id, State: o.State})
	}
	return all, err
}

// SDNBridgeStatus returns available, pending or error for a VNet on a host, and Proxmox's reason.
// The status is empty when the host does not know the VNet.
func (c *Client) SDNBridgeStatus(ctx context.Context, host, zone, vnet string) (status, reason string, err error) {
	var rows []struct{ VNet, Status, StatusMsg Text }
	err = c.Get(ctx, Path("nodes", host, "sdn", "zones", zone, "content"), nil, &rows)
	for _, row := range rows {
		if string(row.VNet) == vnet {
			return string(row.Status), string(row.StatusMsg), err
		}
	}
	return "", "", err
}

// VNetZones returns the zone of each VNet that the caller may audit.
func (c *Client) VNetZones(ctx context.Context) (map[string]string, error) {
	var rows []struct{ VNet, Zone Text }
	err := c.Get(ctx, SDNObject{Kind: SDNVNet}.collection(), nil, &rows)
	zones := map[string]string{}
	for _, row := range rows {
		zones[string(row.VNet)] = string(row.Zone)
	}
	return zones, err
}

// SDNFilters lists the prefix lists and the entries of route maps, with only their ids and states.
// Early releases of 9 have neither.
func (c *Client) SDNFilters(ctx context.Context) ([]SDNObject, error) {
	var lists, entries []sdnRow
	pending := url.Values{"pending": {"1"}}
	err := c.Get(ctx, "/cluster/sdn/prefix-lists", pending, &lists)
	if err == nil {
		err = c.Get(ctx, "/cluster/sdn/route-maps/entries", pending, &entries)
	}
	if err != nil && !hasStatus(err, http.StatusNotImplemented) {
		return nil, err
	}
	var all []SDNObject
	for _, row := range lists {
		o := row.object(SDNPrefixList, "")
		all = append(all, SDNObject{Kind: o.Kind, ID: o.Latest()["id"], State: o.State})
	}
	for _, row := range entries {
		o := row.object(SDNRouteMap, "")
		all = append(all, SDNObject{Kind: o.Kind, ID: o.Latest()["route-map-id"] + ", entry " + o.Latest()["order"], State: o.State})
	}
	return all, nil
}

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
