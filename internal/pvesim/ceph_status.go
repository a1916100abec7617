package pvesim

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

const cephPath = nodePath + "/ceph"

var auditCeph = needs("/", "Sys.Audit", "Datastore.Audit")

func cephRoutes() []route {
	const key = `[0-9a-zA-Z\-_.]+:[0-9a-zA-Z\-_]+`
	routes := append(cephPoolRoutes(), []route{
		{"GET /cluster/ceph/status", nil, auditCeph, cephStatus},
		{"GET " + cephPath + "/status", nil, auditCeph, cephStatus},
		{"GET " + cephPath + "/mon", nil, auditCeph, listMonitors},
		{"GET " + cephPath + "/cfg/raw", nil, auditCeph, rawCephConfig},
		{"GET " + cephPath + "/cfg/value", param.Set{"config-keys": param.Match(key + `(?:[;, ]` + key + `)*`).Required()},
			needs("/", "Sys.Audit"), cephConfigValues},
	}...)
	for i, r := range routes {
		routes[i].handle = func(c *call) (any, error) {
			if c.options.World.Ceph == nil {
				return nil, fail("binary not installed: /usr/bin/ceph-mon")
			}
			return r.handle(c)
		}
	}
	return routes
}

func cephStatus(c *call) (any, error) {
	var status, health, monitors object
	if err := c.askMonitor(&status, "status"); err != nil {
		return nil, err
	}
	if err := c.askMonitor(&health, "health", "detail"); err != nil {
		return nil, err
	}
	if err := c.askMonitor(&monitors, "mon dump"); err != nil {
		return nil, err
	}
	status["health"], status["monmap"] = health, monitors
	return status, nil
}

type monitorMap struct {
	FSID   string
	Quorum []int
	Mons   []struct {
		Name, Addr string
		Rank       int
	}
}

func listMonitors(c *call) (any, error) {
	var monitors monitorMap
	if err := c.askMonitor(&monitors, "mon dump"); err != nil {
		return nil, err
	}
	list := []object{}
	for _, m := range monitors.Mons {
		o := object{"name": m.Name, "host": m.Name, "addr": m.Addr, "rank": m.Rank, "service": 1, "direxists": 1, "state": "stopped"}
		if slices.Contains(monitors.Quorum, m.Rank) {
			o["quorum"], o["state"] = 1, "running"
		}
		list = append(list, o)
	}
	return list, nil
}

// cephConfig is ceph.conf, by section.
func (c *call) cephConfig() (map[string]config, error) {
	var monitors monitorMap
	if err := c.askMonitor(&monitors, "mon dump"); err != nil {
		return nil, err
	}
	global := config{
		"auth_client_required": "cephx", "auth_cluster_required": "cephx", "auth_service_required": "cephx",
		"fsid": monitors.FSID, "mon_allow_pool_delete": "true", "osd_pool_default_min_size": "2", "osd_pool_default_size": "3",
	}
	if network := c.options.World.Ceph.PublicNetwork; network != "" {
		global["public_network"], global["cluster_network"] = network, network
	}
	sections := map[string]config{"global": global, "client": {"keyring": "/etc/pve/priv/$cluster.$name.keyring"}}
	for _, m := range monitors.Mons {
		ip, _, err := net.SplitHostPort(strings.TrimSuffix(m.Addr, "/0"))
		if err != nil {
			return nil, err
		}
		sections["mon."+m.Name] = config{"public_addr": ip}
		global["mon_host"] = strings.TrimSpace(global["mon_host"] + " " + ip)
	}
	return sections, nil
}

func rawCephConfig(c *call) (any, error) {
	sections, err := c.cephConfig()
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	others := slices.DeleteFunc(sortedKeys(sections), func(name string) bool { return name == "global" })
	for _, name := range append([]string{"global"}, others...) {
		fmt.Fprintf(&text, "[%s]\n", name)
		for _, key := range sortedKeys(sections[name]) {
			fmt.Fprintf(&text, "\t%s = %s\n", key, sections[name][key])
		}
		text.WriteString("\n")
	}
	return text.String(), nil
}

// cephConfigValues answers with hyphens, however a name was asked for.
func cephConfigValues(c *call) (any, error) {
	sections, err := c.cephConfig()
	hyphenate := strings.NewReplacer("_", "-").Replace
	wanted, found := param.Split(hyphenate(c.text("config-keys"))), map[string]config{}
	for name, section := range sections {
		for key, value := range section {
			if name, key := hyphenate(name), hyphenate(key); slices.Contains(wanted, name+":"+key) {
				if found[name] == nil {
					found[name] = config{}
				}
				found[name][key] = value
			}
		}
	}
	return found, err
}
