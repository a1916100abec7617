// Package datacenter serves the version, the cluster's status, the next free VMID and datacenter.cfg.
package datacenter

import (
	"cmp"
	"strconv"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

// Service serves the cluster's status and options, and applies its rules for tags.
type Service struct {
	Cluster *cluster.Cluster
	VMs     *vm.Registry
}

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	return append(s.optionRoutes(),
		api.On("GET /version", nil, nil, version),
		api.On("GET "+api.NodePath+"/version", nil, nil, version),
		api.On("GET /cluster/status", nil, api.Needs("/", "Sys.Audit"), clusterStatus),
		api.On("GET /cluster/config/nodes", nil, api.Needs("/", "Sys.Audit"), corosyncNodes),
		api.On("GET /cluster/nextid", param.Set{"vmid": param.VMID}, nil, s.nextID),
	)
}

func version(c *api.Call) (any, error) {
	r := cluster.Releases[c.Release]
	return reply.Object{"release": r.Release, "version": r.Version, "repoid": r.RepoID}, nil
}

func clusterStatus(c *api.Call) (any, error) {
	var entries []reply.Object
	name := c.Options.World.ClusterName
	if name != "" {
		entries = append(entries, reply.Object{
			"id": "cluster", "type": "cluster", "name": name, "nodes": len(c.Hosts), "quorate": reply.Bit(c.Quorate()), "version": 1,
		})
	}
	for i, h := range c.Hosts {
		entries = append(entries, reply.Object{
			"id": "node/" + h.Name, "type": "node", "name": h.Name, "ip": h.Address, "level": "",
			"nodeid": i + reply.Bit(name != ""), "local": reply.Bit(h == c.EntryHost), "online": reply.Bit(!h.Down),
		})
	}
	return entries, nil
}

func corosyncNodes(c *api.Call) (any, error) {
	list := []reply.Object{}
	for i, h := range c.Hosts {
		if c.Options.World.ClusterName != "" {
			list = append(list, reply.Object{"name": h.Name, "node": h.Name, "nodeid": strconv.Itoa(i + 1), "quorum_votes": "1", "ring0_addr": h.Address})
		}
	}
	return list, nil
}

// nextID reserves nothing.
func (s *Service) nextID(c *api.Call) (any, error) {
	if c.Has("vmid") {
		if s.VMs.ByID[c.VMID()] != nil {
			return nil, reply.BadParam("vmid", "VM %d already exists", c.VMID())
		}
		return c.Text("vmid"), nil
	}
	bounds := nextIDFormat.Parse(c.Datacenter["next-id"])
	lower, upper := cmp.Or(conf.Atoi(bounds["lower"]), 100), cmp.Or(conf.Atoi(bounds["upper"]), 1_000_000)
	for id := lower; id < upper; id++ {
		if s.VMs.ByID[id] == nil {
			return strconv.Itoa(id), nil
		}
	}
	return nil, reply.Fail("unable to get any free VMID in range [%d, %d]", lower, upper)
}
