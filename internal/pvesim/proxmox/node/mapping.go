package node

import (
	"fmt"
	"slices"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/world"
)

var mappingPrivileges = []string{"Mapping.Modify", "Mapping.Use", "Mapping.Audit"}

// mapping is a resource mapping of any kind.
type mapping struct {
	id       string
	entries  map[string][]string // by host
	mediated bool
}

func mappingsOf(w world.World, kind string) (all []mapping) {
	oneEach := func(id, format, value string, hosts []string) {
		m := mapping{id: id, entries: map[string][]string{}}
		for _, host := range hosts {
			m.entries[host] = []string{fmt.Sprintf(format, value, host)}
		}
		all = append(all, m)
	}
	switch kind {
	case "pci":
		for _, pci := range w.PCIMappings {
			m := mapping{pci.ID, map[string][]string{}, len(pci.Types) > 0}
			for host, paths := range pci.Devices {
				for _, path := range paths {
					m.entries[host] = append(m.entries[host], fmt.Sprintf("id=%s,node=%s,path=%s", pci.DeviceID, host, path))
				}
			}
			all = append(all, m)
		}
	case "usb":
		for _, usb := range w.USBMappings {
			oneEach(usb.ID, "id=%s,node=%s", usb.DeviceID, usb.Hosts)
		}
	case "dir":
		for _, dir := range w.DirMappings {
			oneEach(dir.ID, "node=%[2]s,path=%[1]s", dir.Path, dir.Hosts)
		}
	}
	return all
}

func (s *Service) mappingRoutes() []api.Route {
	routes := []api.Route{api.On("GET "+api.NodePath+"/hardware/pci/{device}/mdev", nil, api.Needs("/", "Sys.Audit", "Sys.Modify"), s.listMediatedTypes)}
	for _, kind := range []string{"pci", "usb", "dir"} {
		routes = append(routes,
			api.On("GET /cluster/mapping/"+kind, param.Set{"check-node": param.Node}, nil, func(c *api.Call) (any, error) { return listMappings(c, kind), nil }),
			api.On("GET /cluster/mapping/"+kind+"/{id}", nil, api.Needs("/mapping/"+kind+"/{id}", mappingPrivileges...), func(c *api.Call) (any, error) { return readMapping(c, kind) }))
	}
	return routes
}

func (m mapping) describe(kind string) reply.Object {
	entries := []string{}
	for _, host := range param.SortedKeys(m.entries) {
		entries = append(entries, m.entries[host]...)
	}
	o := reply.Object{"id": m.id, "type": kind, "map": entries, "digest": param.Digest(entries)}
	if m.mediated {
		o["mdev"] = 1
	}
	return o
}

func listMappings(c *api.Call, kind string) []reply.Object {
	list, findings := []reply.Object{}, "checks"
	if kind == "usb" {
		findings = "errors"
	}
	for _, m := range mappingsOf(c.Options.World, kind) {
		if !c.May("/mapping/"+kind+"/"+m.id, mappingPrivileges...) {
			continue
		}
		o := m.describe(kind)
		if node := c.Text("check-node"); node != "" {
			if o[findings] = []reply.Object{}; len(m.entries[node]) == 0 {
				o[findings] = []reply.Object{{"severity": "warning", "message": "No mapping for node " + node + "."}}
			}
		}
		list = append(list, o)
	}
	return list
}

func readMapping(c *api.Call, kind string) (any, error) {
	for _, m := range mappingsOf(c.Options.World, kind) {
		if m.id == c.Text("id") {
			return m.describe(kind), nil
		}
	}
	return nil, reply.Fail("mapping '%s' not found", c.Text("id"))
}

// MissingMappings lists the keys of a VM whose mapping has nothing on a host.
func MissingMappings(w world.World, config qemuconf.Config, h *cluster.Host) []string {
	return slices.DeleteFunc(config.MappedKeys(), func(key string) bool {
		kind, id := config.Mapping(key)
		return slices.ContainsFunc(mappingsOf(w, kind), func(m mapping) bool { return m.id == id && len(m.entries[h.Name]) > 0 })
	})
}
