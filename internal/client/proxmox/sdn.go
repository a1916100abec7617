package proxmox

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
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
