package sdn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

// applyAPI applies the staged config, and tells how far each host has followed it.
type applyAPI struct{ SDN *State }

func (s *applyAPI) routes() []api.Route {
	allocate := api.Needs("/sdn", "SDN.Allocate")
	finish := tokenParam.With(param.Set{"release-lock": param.Bool.Since(9)})
	return []api.Route{
		api.On("PUT "+basePath, finish, allocate, s.apply),
		api.On("POST "+basePath+"/rollback", finish, allocate, s.rollBack),
		api.On("GET "+basePath+"/fabrics/all", viewParams, nil, listFabrics),
		api.On("POST "+basePath+"/lock", param.Set{"allow-pending": param.Bool}, allocate, s.lock),
		api.On("DELETE "+basePath+"/lock", tokenParam.With(param.Set{"force": param.Bool}), allocate, s.unlock),
		api.On("GET "+api.NodePath+"/sdn/zones", nil, nil, s.listZoneStatus),
		api.On("GET "+api.NodePath+"/sdn/zones/{zone}/content", nil, api.Needs("/sdn/zones/{zone}", "SDN.Audit"), s.listZoneContent),
	}
}

// NewIn9 is true of the paths that release 8 lacks.
func NewIn9(path string) bool {
	return path == basePath+"/lock" || path == basePath+"/rollback" || path == basePath+"/fabrics/all" || IsFilterPath(path)
}

// lock takes a lock that never expires.
func (s *applyAPI) lock(c *api.Call) (any, error) {
	err := s.SDN.withLock(c, "could not acquire lock for SDN config", func() error {
		if !c.Flag("allow-pending") && s.SDN.hasPendingChanges() {
			return perlError("API2/Network/SDN", 150, "configuration has pending changes")
		}
		s.SDN.lockToken = uuid.NewString()
		return nil
	})
	return s.SDN.lockToken, err
}

func (s *applyAPI) unlock(c *api.Call) (any, error) {
	release := func() error {
		s.SDN.lockToken = ""
		return nil
	}
	if c.Flag("force") {
		return nil, release()
	}
	return nil, s.SDN.withLock(c, "could not release lock", release)
}

// releaseLockIfAsked ignores the schema's default of 1, as Proxmox does.
func (s *applyAPI) releaseLockIfAsked(c *api.Call) {
	if c.Flag("release-lock") {
		s.SDN.lockToken = ""
	}
}

func (s *applyAPI) rollBack(c *api.Call) (any, error) {
	return nil, s.SDN.withLock(c, "could not rollback SDN configuration", func() error {
		s.SDN.staged = s.SDN.running.clone()
		s.releaseLockIfAsked(c)
		return nil
	})
}

// apply commits everybody's staged changes before its task has reached any host.
func (s *applyAPI) apply(c *api.Call) (any, error) {
	err := s.SDN.withLock(c, "could not commit SDN config", func() error {
		s.SDN.running = s.SDN.staged.clone()
		s.SDN.version++
		s.releaseLockIfAsked(c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.Fork("reloadnetworkall", "", s.reloadAllNetworks).UPID, nil
}

// reloadAllNetworks only logs a host's failure.
func (s *applyAPI) reloadAllNetworks(j *task.Job) error {
	if err := j.Work(); err != nil {
		return err
	}
	for _, h := range j.Hosts {
		j.Log("%s: reloading network config", h.Name)
		if h.Down {
			j.Log("ssh: connect to host %s port 22: No route to host", h.Address)
			continue
		}
		if s.SDN.host(h).reload == ReloadStalls {
			continue
		}
		t := j.Runner.SystemJob(h).Fork("srvreload", "networking", func(worker *task.Job) error { return s.SDN.reloadNetwork(h) })
		for !t.Done() {
			if _, err := j.Block(j.Changed, nil); err != nil {
				return err
			}
		}
		if t.Outcome() != "ok" {
			j.Log("%s", t.ExitStatus)
		}
	}
	return nil
}

// listFabrics has nothing to list, since no fabric can be made here.
func listFabrics(*api.Call) (any, error) {
	return reply.Object{"fabrics": []reply.Object{}, "nodes": []reply.Object{}}, nil
}

func (s *applyAPI) listZoneStatus(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, zone := range s.SDN.zonesOn(c.Host) {
		list = append(list, reply.Object{kindZone: zone, "status": s.SDN.zoneStatus(c.Host, zone)})
	}
	return list, nil
}

func (s *applyAPI) listZoneContent(c *api.Call) (any, error) {
	return s.SDN.zoneContent(c.Host, c.Text(kindZone)), nil
}

type ReloadBehaviour int

const (
	ReloadWorks ReloadBehaviour = iota
	ReloadFails
	ReloadStalls
)

// hostState is how far a host has followed the running config.
type hostState struct {
	version int // of the config that it last read
	reload  ReloadBehaviour
}

func (s *State) SetReload(name string, behaviour ReloadBehaviour) error {
	h, err := s.Cluster.FindHost(name)
	if err != nil {
		return err
	}
	if s.host(h).reload = behaviour; behaviour != ReloadWorks || h.Down {
		return nil
	}
	return s.reloadNetwork(h)
}

func (s *State) reloadNetwork(h *cluster.Host) error {
	if s.host(h).version = s.version; s.host(h).reload == ReloadFails {
		return reply.Fail("command 'ifreload -a' failed: exit code 1")
	}
	h.VNets = s.vnetsOn(h)
	return nil
}

func (s *State) zonesOn(h *cluster.Host) []string {
	zones := s.running[kindZone]
	return slices.DeleteFunc(param.SortedKeys(zones), func(id string) bool {
		return zones[id]["nodes"] != "" && !slices.Contains(param.Split(zones[id]["nodes"]), h.Name)
	})
}

func (s *State) vnetsOn(h *cluster.Host) []string {
	vnets, zones := s.running[kindVNet], s.zonesOn(h)
	return slices.DeleteFunc(param.SortedKeys(vnets), func(id string) bool { return !slices.Contains(zones, vnets[id][kindZone]) })
}

// VNetInterfaces calls every VNet active, whether or not the host has its bridge.
func (s *State) VNetInterfaces(c *api.Call) (list []reply.Object) {
	if !slices.Contains([]string{"any_bridge", "include_sdn", kindVNet}, c.Text("type")) {
		return nil
	}
	for _, id := range s.vnetsOn(c.Host) {
		vnet := s.running[kindVNet][id]
		if !MaySeeBridge(c.Job, acl.ZonePath(vnet[kindZone])+"/"+id) {
			continue
		}
		o := reply.Object{"iface": id, "type": kindVNet, "active": "1", "comments": nil}
		if reply.SetText(o, "comments", vnet["alias"]); c.Release >= 9 {
			o["ipam"], o["vlanaware"] = reply.Bit(s.running[kindZone][vnet[kindZone]]["ipam"] != ""), reply.Bit(vnet.Flag("vlanaware"))
		}
		list = append(list, o)
	}
	return list
}

func (s *State) host(h *cluster.Host) *hostState {
	if s.hosts[h] == nil {
		s.hosts[h] = &hostState{}
	}
	return s.hosts[h]
}

// MaySeeBridge is also true with a right to just one of its VLANs.
func MaySeeBridge(j *task.Job, path string) bool {
	for e := range j.Access.Entries {
		if strings.HasPrefix(e.Path, path+"/") && j.May(e.Path, "SDN.Audit", "SDN.Use") {
			return true
		}
	}
	return j.May(path, "SDN.Audit", "SDN.Use")
}

func (s *State) zoneStatus(h *cluster.Host, zone string) string {
	if s.host(h).version < s.version {
		return "pending"
	}
	for _, vnet := range s.zoneContent(h, zone) {
		if vnet["status"] == "error" {
			return "error"
		}
	}
	return "available"
}

// zoneContent is empty for a zone that is not running, or not on the host.
func (s *State) zoneContent(h *cluster.Host, zone string) []reply.Object {
	list := []reply.Object{}
	for _, id := range s.vnetsOn(h) {
		if s.running[kindVNet][id][kindZone] != zone {
			continue
		}
		o := reply.Object{kindVNet: id, "status": "available", "statusmsg": nil}
		switch uplink := s.running[kindZone][zone]["bridge"]; {
		case s.host(h).version == 0:
			o["status"], o["statusmsg"] = "pending", "local sdn network configuration is not yet generated, please reload"
		case s.host(h).version < s.version:
			o["status"], o["statusmsg"] = "pending", "local sdn network configuration is too old, please reload"
		case uplink != "" && !h.HasBridge(uplink):
			o["status"], o["statusmsg"] = "error", "missing "+uplink
		case !h.HasBridge(id):
			o["status"], o["statusmsg"] = "error", "vnet is not generated. Please check the 'reload network' task log."
		}
		list = append(list, o)
	}
	return list
}

// ZoneResources lists each host's zones, with the one that stands for its plain bridges.
func (s *State) ZoneResources(c *api.Call) (list []reply.Object) {
	for _, h := range c.Hosts {
		for _, zone := range append([]string{acl.LocalZone}, s.zonesOn(h)...) {
			if !c.May(acl.ZonePath(zone), "SDN.Audit") {
				continue
			}
			o := reply.Object{"id": fmt.Sprintf("sdn/%s/%s", h.Name, zone), "type": "sdn", "sdn": zone}
			if c.Release >= 9 {
				o = reply.Object{"id": fmt.Sprintf("network/%s/zone/%s", h.Name, zone), "type": "network", "network": zone, "network-type": kindZone}
				reply.SetText(o, "zone-type", s.running[kindZone][zone]["type"])
			}
			if o["node"], o["status"] = h.Name, "ok"; zone != acl.LocalZone {
				o["status"] = s.zoneStatus(h, zone)
			}
			list = append(list, o)
		}
	}
	return list
}

// BridgeACLPath is where the right to plug into a bridge or a staged VNet is looked up.
func (s *State) BridgeACLPath(bridge string) string {
	return acl.ZonePath(cmp.Or(s.staged[kindVNet][bridge][kindZone], acl.LocalZone)) + "/" + bridge
}
