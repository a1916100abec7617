package pvesim

import (
	"cmp"
	"strconv"

	"terraform-provider-pve/internal/pvesim/param"
)

func clusterRoutes() []route {
	return []route{
		{"GET /version", nil, nil, version},
		{"GET " + nodePath + "/version", nil, nil, version},
		{"GET " + nodePath + "/certificates/info", nil, nil, certificateInfo},
		{"GET /cluster/status", nil, needs("/", "Sys.Audit"), clusterStatus},
		{"GET /cluster/config/nodes", nil, needs("/", "Sys.Audit"), corosyncNodes},
		{"GET /cluster/nextid", param.Set{"vmid": param.VMID}, nil, nextID},
	}
}

// releases are the versions whose behaviour is modelled.
var releases = map[int]struct{ release, version, repoID, qemu string }{
	8: {"8.4", "8.4.21", "2606ac850d46da29", "9.2.0"},
	9: {"9.2", "9.2.11", "14a22df35955d97d", "10.0.2"},
}

func version(c *call) (any, error) {
	r := releases[c.release]
	return object{"release": r.release, "version": r.version, "repoid": r.repoID}, nil
}

func (s *Server) quorate() bool {
	up := 0
	for _, h := range s.hosts {
		up += bit(!h.Down)
	}
	return 2*up > len(s.hosts)
}

func clusterStatus(c *call) (any, error) {
	var entries []object
	name := c.options.World.ClusterName
	if name != "" {
		entries = append(entries, object{
			"id": "cluster", "type": "cluster", "name": name, "nodes": len(c.hosts), "quorate": bit(c.quorate()), "version": 1,
		})
	}
	for i, h := range c.hosts {
		entries = append(entries, object{
			"id": "node/" + h.Name, "type": "node", "name": h.Name, "ip": h.Address, "level": "",
			"nodeid": i + bit(name != ""), "local": bit(h == c.entry), "online": bit(!h.Down),
		})
	}
	return entries, nil
}

func corosyncNodes(c *call) (any, error) {
	list := []object{}
	for i, h := range c.hosts {
		if c.options.World.ClusterName != "" {
			list = append(list, object{"name": h.Name, "node": h.Name, "nodeid": strconv.Itoa(i + 1), "quorum_votes": "1", "ring0_addr": h.Address})
		}
	}
	return list, nil
}

// nextID reserves nothing.
func nextID(c *call) (any, error) {
	if c.has("vmid") {
		if c.vms[c.vmid()] != nil {
			return nil, badParam("vmid", "VM %d already exists", c.vmid())
		}
		return c.text("vmid"), nil
	}
	bounds := nextIDFormat.Parse(c.datacenter["next-id"])
	lower, upper := cmp.Or(atoi(bounds["lower"]), 100), cmp.Or(atoi(bounds["upper"]), 1_000_000)
	for id := lower; id < upper; id++ {
		if c.vms[id] == nil {
			return strconv.Itoa(id), nil
		}
	}
	return nil, fail("unable to get any free VMID in range [%d, %d]", lower, upper)
}
