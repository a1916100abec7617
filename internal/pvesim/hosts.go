package pvesim

import (
	"fmt"
	"net/netip"
	"slices"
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

func (h *host) hasBridge(name string) bool {
	return slices.Contains(h.sdn.bridges, name) || slices.ContainsFunc(h.Bridges, func(b Bridge) bool { return b.Name == name })
}

func (b Bridge) describe(position int) object {
	o := object{
		"type": "bridge", "active": 1, "autostart": 1, "priority": 3 + position, "families": []string{"inet"},
		"method": "manual", "method6": "manual", "bridge_ports": "", "bridge_stp": "off", "bridge_fd": "0",
	}
	if prefix, err := netip.ParsePrefix(b.CIDR); err == nil {
		o["method"], o["cidr"], o["address"], o["netmask"] = "static", b.CIDR, prefix.Addr().String(), strconv.Itoa(prefix.Bits())
	}
	setText(o, "gateway", b.Gateway)
	if b.MTU != 0 {
		o["mtu"] = strconv.Itoa(b.MTU)
	}
	if b.VLANAware {
		o["bridge_vlan_aware"], o["bridge_vids"] = 1, "2-4094"
	}
	return o
}

// listInterfaces leaves out the bridges that the user may not see.
func listInterfaces(c *call) (any, error) {
	list := append([]object{}, c.vnetInterfaces()...)
	if !slices.Contains([]string{"", "bridge", "any_bridge", "any_local_bridge", "include_sdn"}, c.text("type")) {
		return list, nil
	}
	for i, b := range c.host.Bridges {
		if c.maySeeBridge(zoneACLPath(localZone) + "/" + b.Name) {
			o := b.describe(i)
			o["iface"] = b.Name
			list = append(list, o)
		}
	}
	return list, nil
}

// maySeeBridge is also true with a right to just one of its VLANs.
func (j *job) maySeeBridge(path string) bool {
	for e := range j.access.Entries {
		if strings.HasPrefix(e.Path, path+"/") && j.may(e.Path, "SDN.Audit", "SDN.Use") {
			return true
		}
	}
	return j.may(path, "SDN.Audit", "SDN.Use")
}

func readInterface(c *call) (any, error) {
	for i, b := range c.host.Bridges {
		if b.Name == c.text("iface") {
			return b.describe(i), nil
		}
	}
	return nil, badParam("iface", "interface does not exist")
}
