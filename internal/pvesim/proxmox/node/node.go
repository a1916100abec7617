// Package node serves /nodes: each host's status, network, certificates and tasks.
package node

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/wire"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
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

// Service describes the hosts.
type Service struct {
	SDN *sdn.State
	VMs *vm.Registry

	Certificates wire.Certificates
}

const (
	rootDiskSize = 96 * conf.GiB
	rootDiskUsed = 4 * conf.GiB
)

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	kinds := param.Enum("bridge", "bond", "eth", "alias", "vlan", "fabric", "OVSBridge", "OVSBond", "OVSPort", "OVSIntPort",
		"vnet", "any_bridge", "any_local_bridge", "include_sdn")
	audit := api.Needs("/nodes/{node}", "Sys.Audit")
	return append(taskRoutes(),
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
	used := min(2*conf.GiB, h.Memory()/16)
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
