package faults

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"terraform-provider-pve/internal/test/testenv"
)

// inventory is all that Proxmox holds, one fact a line.
type inventory struct {
	lines []string
	names map[string]string // of VMs, by id
}

type record map[string]testenv.Text

// volatile fields change by themselves.
var volatile = []string{"digest", "ctime", "meta", "snaptime", "used", "vmgenid"}

// text renders the named fields, or all that are not volatile.
func (r record) text(fields ...string) string {
	if fields == nil {
		fields = slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(name string) bool { return slices.Contains(volatile, name) })
	}
	var parts []string
	for _, name := range fields {
		parts = append(parts, fmt.Sprintf("%s=%q", name, r[name]))
	}
	return strings.Join(parts, " ")
}

func (r *rig) list(path string, params ...string) (records []record) {
	r.sim.API.Get(&records, path, params...)
	return records
}

func (r *rig) get(path string) (one record) {
	r.sim.API.Get(&one, path)
	return one
}

// census takes an inventory.
type census struct {
	*rig
	found inventory
}

func (r *rig) inventory() inventory {
	c := &census{r, inventory{names: map[string]string{}}}
	c.vms()
	c.storages()
	c.access()
	c.firewall("cluster", "/cluster/firewall")
	for _, group := range c.all("security group", "/cluster/firewall/groups") {
		c.all("security group "+string(group["group"]), "/cluster/firewall/groups/"+string(group["group"]))
	}
	c.highAvailability()
	c.sdn()
	c.ceph()
	if r.scenario.observe != nil {
		c.found.lines = append(c.found.lines, r.scenario.observe(r)...)
	}
	return c.found
}

func (c *census) note(format string, args ...any) {
	c.found.lines = append(c.found.lines, fmt.Sprintf(format, args...))
}

// all notes every entry of a list.
func (c *census) all(label, path string, params ...string) []record {
	records := c.list(path, params...)
	for _, entry := range records {
		c.note("%s: %s", label, entry.text())
	}
	return records
}

func (c *census) vms() {
	for _, vm := range c.list("/cluster/resources", "type=vm") {
		id := string(vm["vmid"])
		label, path := "VM "+id, fmt.Sprintf("/nodes/%s/qemu/%s", vm["node"], id)
		c.note("%s: %s %s frozen=%t", label, vm.text("node", "pool"), c.get(path+"/status/current").text("status", "qmpstatus"), c.frozen(id))
		for _, option := range c.list(path + "/pending") {
			key := string(option["key"])
			if key == "name" {
				c.found.names[id] = string(option["value"])
			}
			if delete(option, "key"); !slices.Contains(volatile, key) {
				c.note("%s %s: %s", label, key, option.text())
			}
		}
		for _, snapshot := range c.list(path + "/snapshot") {
			c.note("%s snapshot: %s", label, snapshot.text("name", "parent", "description", "snapstate", "vmstate"))
		}
		c.firewall(label, path+"/firewall")
	}
}

func (c *census) frozen(id string) bool {
	var number int
	_, err := fmt.Sscan(id, &number)
	return err == nil && c.sim.Frozen(number)
}

func (c *census) firewall(label, path string) {
	c.note("%s firewall: %s", label, c.get(path+"/options").text())
	c.all(label+" rule", path+"/rules")
	c.all(label+" alias", path+"/aliases")
	for _, set := range c.all(label+" ipset", path+"/ipset") {
		c.all(label+" ipset "+string(set["name"]), path+"/ipset/"+string(set["name"]))
	}
}

func (c *census) storages() {
	c.all("storage", "/storage")
	for _, host := range c.list("/nodes") {
		c.hiddenFiles(string(host["node"]))
		path := "/nodes/" + string(host["node"]) + "/storage"
		for _, storage := range c.list(path, "enabled=1") {
			for _, volume := range c.list(path + "/" + string(storage["storage"]) + "/content") {
				c.note("volume on %s: %s", host["node"], volume.text("volid", "size"))
			}
		}
	}
}

// hiddenFiles finds what the API does not list, such as a folder in which snippets were staged.
func (c *census) hiddenFiles(host string) {
	err := fs.WalkDir(os.DirFS(c.sim.HostRoot(host)), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, "/.") {
			c.note("hidden file on %s: %s", host, path)
		}
		return err
	})
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *census) access() {
	for _, pool := range c.all("pool", "/pools") {
		var found []struct{ Members []record }
		c.sim.API.Get(&found, "/pools", "poolid="+string(pool["poolid"]))
		for _, member := range found[0].Members {
			c.note("pool %s holds %s", pool["poolid"], member["id"])
		}
	}
	for _, user := range c.all("user", "/access/users") {
		c.all("token of "+string(user["userid"]), "/access/users/"+url.PathEscape(string(user["userid"]))+"/token")
	}
	c.all("group", "/access/groups")
	c.all("role", "/access/roles")
	c.all("ACL", "/access/acl")
}

func (c *census) release8() bool { return strings.HasPrefix(string(c.get("/version")["release"]), "8") }

func (c *census) highAvailability() {
	c.all("HA resource", "/cluster/ha/resources")
	c.all("replication job", "/cluster/replication")
	if c.release8() {
		c.all("HA group", "/cluster/ha/groups")
	} else {
		c.all("HA rule", "/cluster/ha/rules")
	}
}

func (c *census) sdn() {
	for _, view := range []string{"running", "pending"} {
		c.all(view+" zone", "/cluster/sdn/zones", view+"=1")
		c.all(view+" controller", "/cluster/sdn/controllers", view+"=1")
		c.all(view+" VNet", "/cluster/sdn/vnets", view+"=1")
		for _, vnet := range c.list("/cluster/sdn/vnets") {
			c.all(view+" subnet", "/cluster/sdn/vnets/"+string(vnet["vnet"])+"/subnets", view+"=1")
		}
	}
	for _, host := range c.list("/nodes") {
		c.all("zone on "+string(host["node"]), "/nodes/"+string(host["node"])+"/sdn/zones")
	}
	if c.release8() {
		return
	}
	// Only taking the lock shows whether it is free.
	var token string
	if err := c.sim.API.Try(&token, http.MethodPost, "/cluster/sdn/lock", "allow-pending=1"); err != nil {
		c.note("SDN lock: %v", err)
		return
	}
	c.sim.API.Do(http.MethodDelete, "/cluster/sdn/lock", "lock-token="+token)
}

func (c *census) ceph() {
	for _, pool := range c.list("/nodes/pve1/ceph/pool") {
		c.note("Ceph pool: %s initialized=%t", pool.text("pool_name", "size", "min_size", "pg_autoscale_mode", "crush_rule_name", "application_metadata"),
			c.sim.CephPoolInitialized(string(pool["pool_name"])))
	}
	var auth struct {
		Entities []record `json:"auth_dump"`
	}
	c.runCeph(&auth, "auth", "ls")
	for _, entity := range auth.Entities {
		c.note("Ceph key: %s", entity.text("entity", "caps"))
	}
	var keys []string
	c.runCeph(&keys, "config-key", "ls")
	for _, key := range keys {
		c.note("Ceph config key %s: %s", key, c.sim.RunCeph("ceph", "config-key", "get", key).Stdout)
	}
}

func (c *census) runCeph(out any, args ...string) {
	result := c.sim.RunCeph("ceph", append(args, "--format", "json")...)
	if err := json.Unmarshal([]byte(result.Stdout), out); err != nil {
		c.t.Fatalf("ceph %v: %v: %s", args, err, result.Stderr)
	}
}
