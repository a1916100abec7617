// Package node serves /nodes: each host's status, network, certificates and tasks, and the mappings of its devices.
package node

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/wire"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/world"
)

// certificateInfo lists the cluster's CA and the host's certificate. Proxmox looks for the second in
// the folder that the path names, so for "localhost" it finds only the first.
func (s *Service) certificateInfo(c *api.Call) (any, error) {
	files := []struct{ name, text string }{{"pve-root-ca.pem", s.Certificates.CA}}
	if c.Text("node") != "localhost" {
		files = append(files, struct{ name, text string }{"pve-ssl.pem", s.Certificates.Certificate()})
	}
	var list []reply.Object
	for _, file := range files {
		block, _ := pem.Decode([]byte(file.text))
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		list = append(list, reply.Object{
			"filename": file.name, "pem": file.text, "fingerprint": strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(block.Bytes)), " ", ":"),
			"subject": "/CN=" + certificate.Subject.CommonName, "issuer": "/CN=" + certificate.Issuer.CommonName,
			"notbefore": certificate.NotBefore.Unix(), "notafter": certificate.NotAfter.Unix(),
		})
	}
	return list, nil
}

type Service struct {
	SDN *sdn.State
	VMs *vm.Registry

	Certificates wire.Certificates
	PCI          []world.PCIMapping
}

const (
	rootDiskSize = 96 * param.GiB
	rootDiskUsed = 4 * param.GiB
)

func (s *Service) Routes() []api.Route {
	kinds := param.Enum("bridge", "bond", "eth", "alias", "vlan", "fabric", "OVSBridge", "OVSBond", "OVSPort", "OVSIntPort",
		"vnet", "any_bridge", "any_local_bridge", "include_sdn")
	audit := api.Needs("/nodes/{node}", "Sys.Audit")
	return append(slices.Concat(taskRoutes(), s.mappingRoutes()),
		api.On("GET "+api.NodePath+"/certificates/info", nil, nil, s.certificateInfo),
		api.On("GET /nodes", nil, nil, s.listHosts),
		api.On("GET "+api.NodePath+"/status", nil, audit, s.hostStatus),
		api.On("GET "+api.NodePath+"/dns", nil, audit, hostDNS),
		api.On("GET "+api.NodePath+"/network", param.Set{"type": kinds}, nil, s.listInterfaces),
		api.On("GET "+api.NodePath+"/network/{iface}", nil, audit, readInterface),
	)
}

// usedMemory is less than what the guests were promised, as it is until they have touched it all.
func (s *Service) usedMemory(h *cluster.Host) int64 {
	used := min(2*param.GiB, h.Memory()/16)
	for _, v := range s.VMs.ByID {
		if v.Host == h {
			used += v.UsedMemory()
		}
	}
	return min(used, h.Memory())
}

func (s *Service) HostResource(c *api.Call, h *cluster.Host) reply.Object {
	o := reply.Object{"id": "node/" + h.Name, "type": "node", "node": h.Name, "status": "online"}
	auditor := c.May("/nodes/"+h.Name, "Sys.Audit")
	if c.HasMetrics(h) {
		if o["level"] = ""; auditor {
			o["maxcpu"], o["maxmem"], o["maxdisk"] = h.CPUs, h.Memory(), rootDiskSize
		}
	}
	if h.Down {
		o["status"] = "offline"
	} else if auditor {
		o["cpu"], o["mem"], o["disk"], o["uptime"] = 0.01, s.usedMemory(h), rootDiskUsed, h.Uptime()
	}
	return o
}

func (s *Service) listHosts(c *api.Call) (any, error) {
	var hosts []reply.Object
	for _, h := range c.Hosts {
		o := s.HostResource(c, h)
		o["ssl_fingerprint"] = s.Certificates.Fingerprint
		hosts = append(hosts, o)
	}
	return hosts, nil
}

func (s *Service) hostStatus(c *api.Call) (any, error) {
	h, used, r := c.Host, s.usedMemory(c.Host), cluster.Releases[c.Release]
	memory := reply.Object{"total": h.Memory(), "used": used, "free": h.Memory() - used}
	if c.Release >= 9 {
		memory["available"] = h.Memory() - used
	}
	return reply.Object{
		"uptime": h.Uptime(), "cpu": 0.01, "wait": 0, "idle": 0, "loadavg": []string{"0.10", "0.10", "0.10"},
		"memory": memory, "swap": reply.Object{"total": 0, "used": 0, "free": 0}, "ksm": reply.Object{"shared": 0},
		"rootfs":     reply.Object{"total": rootDiskSize, "used": rootDiskUsed, "free": rootDiskSize - rootDiskUsed, "avail": rootDiskSize - rootDiskUsed},
		"cpuinfo":    reply.Object{"cpus": h.CPUs, "cores": h.CPUs, "sockets": 1, "model": "pvesim", "mhz": "3000.000", "hvm": strconv.Itoa(reply.Bit(!h.NoKVM))},
		"pveversion": fmt.Sprintf("pve-manager/%s/%s", r.Version, r.RepoID),
		"kversion":   "Linux", "current-kernel": reply.Object{"sysname": "Linux", "machine": "x86_64"}, "boot-info": reply.Object{"mode": "efi"},
	}, nil
}

func hostDNS(c *api.Call) (any, error) {
	o := reply.Object{}
	reply.SetText(o, "search", c.Host.SearchDomain)
	for i, server := range c.Host.NameServers {
		o[fmt.Sprintf("dns%d", i+1)] = server
	}
	return o, nil
}

func describeBridge(b world.Bridge, position int) reply.Object {
	o := reply.Object{
		"type": "bridge", "active": 1, "autostart": 1, "priority": 3 + position, "families": []string{"inet"},
		"method": "manual", "method6": "manual", "bridge_ports": "", "bridge_stp": "off", "bridge_fd": "0",
	}
	if prefix, err := netip.ParsePrefix(b.CIDR); err == nil {
		o["method"], o["cidr"], o["address"], o["netmask"] = "static", b.CIDR, prefix.Addr().String(), strconv.Itoa(prefix.Bits())
	}
	reply.SetText(o, "gateway", b.Gateway)
	if b.MTU != 0 {
		o["mtu"] = strconv.Itoa(b.MTU)
	}
	if b.VLANAware {
		o["bridge_vlan_aware"], o["bridge_vids"] = 1, cmp.Or(b.VLANs, "2-4094")
	}
	if !b.HostOnly {
		o["bridge_ports"] = portName(position)
	}
	if b.Unapplied {
		delete(o, "active")
	}
	return o
}

func portName(position int) string { return fmt.Sprintf("eno%d", position+1) }

func describePort(b world.Bridge, position int) reply.Object {
	o := reply.Object{"iface": portName(position), "type": "eth", "active": 1, "exists": 1, "families": []string{"inet"}, "method": "manual", "method6": "manual"}
	if mtu := cmp.Or(b.PortMTU, b.MTU); mtu != 0 {
		o["mtu"] = strconv.Itoa(mtu)
	}
	return o
}

// listInterfaces leaves out the bridges that the user may not see.
func (s *Service) listInterfaces(c *api.Call) (any, error) {
	list := append([]reply.Object{}, s.SDN.VNetInterfaces(c)...)
	if !slices.Contains([]string{"", "bridge", "any_bridge", "any_local_bridge", "include_sdn"}, c.Text("type")) {
		return list, nil
	}
	for i, b := range c.Host.Bridges {
		if !b.HostOnly && (!c.Has("type") || c.Text("type") == "include_sdn") {
			list = append(list, describePort(b, i))
		}
		if sdn.MaySeeBridge(c.Job, acl.ZonePath(acl.LocalZone)+"/"+b.Name) {
			o := describeBridge(b, i)
			o["iface"] = b.Name
			list = append(list, o)
		}
	}
	return list, nil
}

func readInterface(c *api.Call) (any, error) {
	for i, b := range c.Host.Bridges {
		if b.Name == c.Text("iface") {
			return describeBridge(b, i), nil
		}
	}
	return nil, reply.BadParam("iface", "interface does not exist")
}
