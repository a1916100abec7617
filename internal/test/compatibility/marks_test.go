package compatibility

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"terraform-provider-pve/internal/test/testenv"
)

// marks holds the fields that say who owns a thing, by the API path that sets them, or by cephKey and a key.
type marks map[string]fields

type fields map[string]testenv.Text

const cephKey = "ceph config-key "

func (c *cluster) list(path string, params ...string) (all []fields) {
	c.t.Helper()
	c.sim.API.Get(&all, path, params...)
	return all
}

// marks collects those that lie in free text. A zone's mark is its MAC address.
func (c *cluster) marks() marks {
	c.t.Helper()
	found := marks{}
	note := func(path string, held fields, name string) {
		if text := string(held[name]); strings.Contains(text, "pve-k8s") || strings.Contains(text, "terraform-provider-pve") {
			found[path] = fields{name: held[name]}
		}
	}
	each := func(path, id, suffix, name string) {
		for _, held := range c.list(path) {
			note(path+"/"+url.PathEscape(string(held[id]))+suffix, held, name)
		}
	}
	for _, vm := range c.list("/cluster/resources", "type=vm") { // Templates too.
		if vm["type"] != "qemu" {
			continue
		}
		path := "/nodes/" + string(vm["node"]) + "/qemu/" + string(vm["vmid"])
		var config fields
		c.sim.API.Get(&config, path+"/config")
		note(path+"/config", config, "description")
		each(path+"/snapshot", "name", "/config", "description")
		each(path+"/firewall/rules", "pos", "", "comment")
	}
	each("/access/users", "userid", "", "comment")
	for _, user := range c.list("/access/users") {
		each("/access/users/"+url.PathEscape(string(user["userid"]))+"/token", "tokenid", "", "comment")
	}
	each("/cluster/ha/resources", "sid", "", "comment")
	for _, rule := range c.list("/cluster/ha/rules") {
		found["/cluster/ha/rules/"+string(rule["rule"])] = fields{"type": rule["type"], "comment": rule["comment"]}
	}
	each("/cluster/sdn/vnets", "vnet", "", "alias")
	for _, zone := range c.list("/cluster/sdn/zones") {
		found["/cluster/sdn/zones/"+string(zone["zone"])] = fields{"mac": zone["mac"]}
	}
	var keys []string
	must(c.t, json.Unmarshal([]byte(c.ceph("config-key", "ls")), &keys))
	for _, key := range keys {
		found[cephKey+key] = fields{"value": testenv.Text(c.ceph("config-key", "get", key))}
	}
	return found
}

// restore writes marks over those that Proxmox holds.
func (c *cluster) restore(released marks) {
	c.t.Helper()
	for path, held := range released {
		if key, inCeph := strings.CutPrefix(path, cephKey); inCeph {
			c.ceph("config-key", "set", key, string(held["value"]))
			continue
		}
		var params []string
		for name, value := range held {
			params = append(params, name+"="+string(value))
		}
		c.sim.API.Do(http.MethodPut, path, params...)
	}
	c.sim.API.Do(http.MethodPut, "/cluster/sdn")
}

func (c *cluster) ceph(args ...string) string {
	c.t.Helper()
	result := c.sim.RunCeph("ceph", args...)
	if result.Exit != 0 {
		c.t.Fatalf("ceph %v: %s", args, result.Stderr)
	}
	return result.Stdout
}
