package ceph

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

const basePath = api.NodePath + "/ceph"

var mayAudit = api.Needs("/", "Sys.Audit", "Datastore.Audit")

// Routes lists the operations.
func (s *Service) Routes() []api.Route {
	const key = `[0-9a-zA-Z\-_.]+:[0-9a-zA-Z\-_]+`
	routes := append(s.poolRoutes(), []api.Route{
		api.On("GET /cluster/ceph/status", nil, mayAudit, s.status),
		api.On("GET "+basePath+"/status", nil, mayAudit, s.status),
		api.On("GET "+basePath+"/mon", nil, mayAudit, s.listMonitors),
		api.On("GET "+basePath+"/cfg/raw", nil, mayAudit, s.rawConfig),
		api.On("GET "+basePath+"/cfg/value", param.Set{"config-keys": param.Match(key + `(?:[;, ]` + key + `)*`).Required()},
			api.Needs("/", "Sys.Audit"), s.configValues),
	}...)
	for i, r := range routes {
		routes[i].Handle = func(c *api.Call) (any, error) {
			if c.Options.World.Ceph == nil {
				return nil, reply.Fail("binary not installed: /usr/bin/ceph-mon")
			}
			return r.Handle(c)
		}
	}
	return routes
}

func (s *Service) status(c *api.Call) (any, error) {
	var status, health, monitors reply.Object
	if err := s.askMonitor(c.Job, &status, "status"); err != nil {
		return nil, err
	}
	if err := s.askMonitor(c.Job, &health, "health", "detail"); err != nil {
		return nil, err
	}
	if err := s.askMonitor(c.Job, &monitors, "mon dump"); err != nil {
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

func (s *Service) listMonitors(c *api.Call) (any, error) {
	var monitors monitorMap
	if err := s.askMonitor(c.Job, &monitors, "mon dump"); err != nil {
		return nil, err
	}
	list := []reply.Object{}
	for _, m := range monitors.Mons {
		o := reply.Object{"name": m.Name, "host": m.Name, "addr": m.Addr, "rank": m.Rank, "service": 1, "direxists": 1, "state": "stopped"}
		if slices.Contains(monitors.Quorum, m.Rank) {
			o["quorum"], o["state"] = 1, "running"
		}
		list = append(list, o)
	}
	return list, nil
}

// config is ceph.conf, by section.
func (s *Service) config(c *api.Call) (map[string]conf.Section, error) {
	var monitors monitorMap
	if err := s.askMonitor(c.Job, &monitors, "mon dump"); err != nil {
		return nil, err
	}
	global := conf.Section{
		"auth_client_required": "cephx", "auth_cluster_required": "cephx", "auth_service_required": "cephx",
		"fsid": monitors.FSID, "mon_allow_pool_delete": "true", "osd_pool_default_min_size": "2", "osd_pool_default_size": "3",
	}
	if network := c.Options.World.Ceph.PublicNetwork; network != "" {
		global["public_network"], global["cluster_network"] = network, network
	}
	sections := map[string]conf.Section{"global": global, "client": {"keyring": "/etc/pve/priv/$cluster.$name.keyring"}}
	for _, m := range monitors.Mons {
		ip, _, err := net.SplitHostPort(strings.TrimSuffix(m.Addr, "/0"))
		if err != nil {
			return nil, err
		}
		sections["mon."+m.Name] = conf.Section{"public_addr": ip}
		global["mon_host"] = strings.TrimSpace(global["mon_host"] + " " + ip)
	}
	return sections, nil
}

func (s *Service) rawConfig(c *api.Call) (any, error) {
	sections, err := s.config(c)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	others := slices.DeleteFunc(conf.SortedKeys(sections), func(name string) bool { return name == "global" })
	for _, name := range append([]string{"global"}, others...) {
		fmt.Fprintf(&text, "[%s]\n", name)
		for _, key := range conf.SortedKeys(sections[name]) {
			fmt.Fprintf(&text, "\t%s = %s\n", key, sections[name][key])
		}
		text.WriteString("\n")
	}
	return text.String(), nil
}

// configValues answers with hyphens, however a name was asked for.
func (s *Service) configValues(c *api.Call) (any, error) {
	sections, err := s.config(c)
	hyphenate := strings.NewReplacer("_", "-").Replace
	wanted, found := param.Split(hyphenate(c.Text("config-keys"))), map[string]conf.Section{}
	for name, section := range sections {
		for key, value := range section {
			if name, key := hyphenate(name), hyphenate(key); slices.Contains(wanted, name+":"+key) {
				if found[name] == nil {
					found[name] = conf.Section{}
				}
				found[name][key] = value
			}
		}
	}
	return found, err
}
