package pvesim

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/param"
)

const (
	mib = int64(1) << 20
	gib = int64(1) << 30

	rootDiskSize = 96 * gib
	rootDiskUsed = 4 * gib
	localZone    = "localnetwork"
)

type host struct {
	Host
	booted, failed time.Time
	sdn            hostSDN
	daemon         daemon
}

func hostRoutes() []route {
	kinds := param.Enum("bridge", "bond", "eth", "alias", "vlan", "fabric", "OVSBridge", "OVSBond", "OVSPort", "OVSIntPort",
		"vnet", "any_bridge", "any_local_bridge", "include_sdn")
	audit := needs("/nodes/{node}", "Sys.Audit")
	return []route{
		{"GET /nodes", nil, nil, listHosts},
		{"GET " + nodePath + "/status", nil, audit, hostStatus},
		{"GET " + nodePath + "/dns", nil, audit, hostDNS},
		{"GET " + nodePath + "/network", param.Set{"type": kinds}, nil, listInterfaces},
		{"GET " + nodePath + "/network/{iface}", nil, audit, readInterface},
	}
}

func (s *Server) hostNamed(name string) *host {
	for _, h := range s.hosts {
		if h.Name == name {
			return h
		}
	}
	return nil
}

func (s *Server) findHost(name string) (*host, error) {
	if h := s.hostNamed(name); h != nil {
		return h, nil
	}
	return nil, fail("no such cluster node '%s'", name)
}

func (s *Server) entryHost(header string) *host {
	name, _, _ := strings.Cut(header, ":")
	for _, h := range append([]*host{s.hostNamed(name)}, s.hosts...) {
		if h != nil && !h.Down {
			return h
		}
	}
	return nil
}

func (h *host) memory() int64 { return int64(h.MemoryMiB) * mib }
func (h *host) uptime() int   { return int(time.Since(h.booted).Seconds()) }

// usedMemory is less than what the guests were promised, as it is until they have touched it all.
func (s *Server) usedMemory(h *host) int64 {
	used := min(2*gib, h.memory()/16)
	for _, v := range s.vms {
		if v.host == h {
			used += v.usedMemory()
		}
	}
	return min(used, h.memory())
}

func (c *call) hostResource(h *host) object {
	o := object{"id": "node/" + h.Name, "type": "node", "node": h.Name, "status": "online"}
	auditor := c.may("/nodes/"+h.Name, "Sys.Audit")
	if c.reporting(h) {
		if o["level"] = ""; auditor {
			o["maxcpu"], o["maxmem"], o["maxdisk"] = h.CPUs, h.memory(), rootDiskSize
		}
	}
	if h.Down {
		o["status"] = "offline"
	} else if auditor {
		o["cpu"], o["mem"], o["disk"], o["uptime"] = 0.01, c.usedMemory(h), rootDiskUsed, h.uptime()
	}
	return o
}

func listHosts(c *call) (any, error) {
	var hosts []object
	for _, h := range c.hosts {
		o := c.hostResource(h)
		o["ssl_fingerprint"] = c.wire.Fingerprint
		hosts = append(hosts, o)
	}
	return hosts, nil
}

func hostStatus(c *call) (any, error) {
	h, used, r := c.host, c.usedMemory(c.host), releases[c.release]
	memory := object{"total": h.memory(), "used": used, "free": h.memory() - used}
	if c.release >= 9 {
		memory["available"] = h.memory() - used
	}
	return object{
		"uptime": h.uptime(), "cpu": 0.01, "wait": 0, "idle": 0, "loadavg": []string{"0.10", "0.10", "0.10"},
		"memory": memory, "swap": object{"total": 0, "used": 0, "free": 0}, "ksm": object{"shared": 0},
		"rootfs":     object{"total": rootDiskSize, "used": rootDiskUsed, "free": rootDiskSize - rootDiskUsed, "avail": rootDiskSize - rootDiskUsed},
		"cpuinfo":    object{"cpus": h.CPUs, "cores": h.CPUs, "sockets": 1, "model": "pvesim", "mhz": "3000.000", "hvm": strconv.Itoa(bit(!h.NoKVM))},
		"pveversion": fmt.Sprintf("pve-manager/%s/%s", r.version, r.repoID),
		"kversion":   "Linux", "current-kernel": object{"sysname": "Linux", "machine": "x86_64"}, "boot-info": object{"mode": "efi"},
	}, nil
}

func hostDNS(c *call) (any, error) {
	o := object{}
	setText(o, "search", c.host.SearchDomain)
	for i, server := range c.host.NameServers {
		o[fmt.Sprintf("dns%d", i+1)] = server
	}
	return o, nil
}
