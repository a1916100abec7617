package acceptance

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// inventory names every object of the kinds that scenarios make. It only reads.
func (c *target) inventory() []string {
	var all []string
	add := func(kind, field, path string, params ...string) {
		for _, name := range c.column(field, path, params...) {
			all = append(all, kind+" "+name)
		}
	}
	add("VM", "id", "/cluster/resources", "type=vm")
	add("pool", "poolid", "/pools")
	add("user", "userid", "/access/users")
	add("role", "roleid", "/access/roles")
	for _, entry := range c.list("/access/acl") {
		all = append(all, string("grant of "+entry["roleid"]+" to "+entry["ugid"]+" on "+entry["path"]))
	}
	hosts := c.onlineHosts()
	for _, host := range hosts {
		path := "/nodes/" + host + "/storage"
		for _, storage := range c.list(path, "enabled=1") {
			name := string(storage["storage"])
			if storage["active"] == "1" && (name == c.env[storageVariable] || strings.Contains(string(storage["content"]), "import")) {
				add("volume on "+host, "volid", path+"/"+name+"/content")
			}
		}
	}
	if c.env.allows(haVariable) {
		add("HA resource", "sid", "/cluster/ha/resources")
		if strings.HasPrefix(string(c.get("/version")["release"]), "8") {
			add("HA group", "group", "/cluster/ha/groups")
		} else {
			add("HA rule", "rule", "/cluster/ha/rules")
		}
	}
	if c.env.allows(sdnVariable) {
		add("SDN zone", "zone", "/cluster/sdn/zones", "pending=1")
		add("VNet", "vnet", "/cluster/sdn/vnets", "pending=1")
	}
	if c.env.allows(cephVariable) {
		add("Ceph pool", "pool_name", "/nodes/"+hosts[0]+"/ceph/pool")
	}
	return all
}

func (c *target) onlineHosts() (names []string) {
	for _, host := range c.list("/nodes") {
		if host["status"] == "online" {
			names = append(names, string(host["node"]))
		}
	}
	return names
}

var vmID = regexp.MustCompile(`(?:qemu/|vms/|[ /=,]vm:|[:/]vm-|[:/]base-|\bvmid=|\bnewid=)(\d+)`)

// vmIDs finds the VMs that a path, a volume or a parameter names.
func vmIDs(text string) (ids []int) {
	for _, match := range vmID.FindAllStringSubmatch(text, -1) {
		if id, err := strconv.Atoi(match[1]); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// owns tells whether text has the target's name or one of its VM ids.
func (c *target) owns(text string) bool {
	return strings.Contains(text, c.name) || slices.ContainsFunc(vmIDs(text), c.ids.holds)
}

// leftovers lists what the target owns now and did not before. Others may be at work in the cluster meanwhile.
func (c *target) leftovers(before []string) []string {
	return slices.DeleteFunc(c.inventory(), func(object string) bool { return slices.Contains(before, object) || !c.owns(object) })
}
