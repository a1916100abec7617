// Package datacenter serves the version, the cluster's status, the next free VMID and datacenter.cfg.
package datacenter

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

type Service struct {
	Cluster *cluster.Cluster
	VMs     *vm.Registry
}

func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.On("GET /cluster/options", nil, nil, s.readDatacenter),
		api.On("PUT /cluster/options", datacenterOptions.With(param.Set{"delete": param.ConfigID.List()}), api.Needs("/", "Sys.Modify"), updateOptions),
		api.On("GET /version", nil, nil, version),
		api.On("GET "+api.NodePath+"/version", nil, nil, version),
		api.On("GET /cluster/status", nil, api.Needs("/", "Sys.Audit"), clusterStatus),
		api.On("GET /cluster/config/nodes", nil, api.Needs("/", "Sys.Audit"), corosyncNodes),
		api.On("GET /cluster/nextid", param.Set{"vmid": param.VMID}, nil, s.nextID),
	}
}

func version(c *api.Call) (any, error) {
	r := cluster.Releases[c.Release]
	return reply.Object{"release": r.Release, "version": r.Version, "repoid": r.RepoID}, nil
}

func clusterStatus(c *api.Call) (any, error) {
	var entries []reply.Object
	name := c.Options.World.ClusterName
	if name != "" {
		entries = append(entries, reply.Object{
			"id": "cluster", "type": "cluster", "name": name, "nodes": len(c.Hosts), "quorate": reply.Bit(c.Quorate()), "version": 1,
		})
	}
	for i, h := range c.Hosts {
		entries = append(entries, reply.Object{
			"id": "node/" + h.Name, "type": "node", "name": h.Name, "ip": h.Address, "level": "",
			"nodeid": i + reply.Bit(name != ""), "local": reply.Bit(h == c.EntryHost), "online": reply.Bit(!h.Down),
		})
	}
	return entries, nil
}

func corosyncNodes(c *api.Call) (any, error) {
	list := []reply.Object{}
	for i, h := range c.Hosts {
		if c.Options.World.ClusterName != "" {
			list = append(list, reply.Object{"name": h.Name, "node": h.Name, "nodeid": strconv.Itoa(i + 1), "quorum_votes": "1", "ring0_addr": h.Address})
		}
	}
	return list, nil
}

// nextID reserves nothing.
func (s *Service) nextID(c *api.Call) (any, error) {
	if c.Has("vmid") {
		if s.VMs.ByID[c.VMID()] != nil {
			return nil, reply.BadParam("vmid", "VM %d already exists", c.VMID())
		}
		return c.Text("vmid"), nil
	}
	bounds := nextIDFormat.Parse(c.Datacenter["next-id"])
	lower, upper := cmp.Or(param.Atoi(bounds["lower"]), 100), cmp.Or(param.Atoi(bounds["upper"]), 1_000_000)
	for id := lower; id < upper; id++ {
		if s.VMs.ByID[id] == nil {
			return strconv.Itoa(id), nil
		}
	}
	return nil, reply.Fail("unable to get any free VMID in range [%d, %d]", lower, upper)
}

var (
	nextIDFormat   = param.Properties{Keys: param.Set{"lower": param.Int.Min(100), "upper": param.Int.Min(100)}}
	tagStyleFormat = param.Properties{Keys: param.Set{
		"case-sensitive": param.Bool, "ordering": param.Enum("config", "alphabetical"),
		"shape": param.Enum("full", "circle", "dense", "none"), "color-map": param.String,
	}}
	tagAccessFormat = param.Properties{Keys: param.Set{
		"user-allow": param.Enum("none", "list", "existing", "free"), "user-allow-list": param.Tags,
	}}
	// These are stored and shown, and change nothing in the simulator.
	schedulingFormats = map[string]param.Properties{
		"ha":        {Keys: param.Set{"shutdown_policy": param.Enum("freeze", "failover", "conditional", "migrate")}},
		"crs":       {Keys: param.Set{"ha": param.Enum("basic", "static", "dynamic"), "ha-rebalance-on-start": param.Bool, "ha-auto-rebalance": param.Bool}},
		"migration": {Default: "type", Keys: param.Set{"type": param.Enum("secure", "insecure"), "network": param.CIDR}},
	}
	datacenterOptions = param.Set{
		"next-id": nextIDFormat.Spec(), "tag-style": tagStyleFormat.Spec(), "user-tag-access": tagAccessFormat.Spec(),
		"registered-tags": param.Tags, "mac_prefix": param.Match(`(?i)[a-f0-9][02468ace](:[a-f0-9]{2}){0,2}(:[a-f0-9]?)?`),
		"description": param.String, "keyboard": param.String, "language": param.String, "console": param.String,
		"email_from": param.String, "http_proxy": param.String, "bwlimit": param.String,
		"max_workers": param.Int.Min(1), "fencing": param.Enum("watchdog", "hardware", "both"),
		"ha": schedulingFormats["ha"].Spec(), "crs": schedulingFormats["crs"].Spec(), "migration": schedulingFormats["migration"].Spec(),
	}
)

// readDatacenter shows a user without Sys.Audit only what the web interface needs.
func (s *Service) readDatacenter(c *api.Call) (any, error) {
	o := reply.Object{"description": "", "mac_prefix": c.MACPrefix()}
	for key, value := range c.Datacenter {
		switch key {
		case "next-id":
			o[key] = nextIDFormat.Parse(value)
		case "registered-tags":
			o[key] = param.Split(value)
		case "tag-style":
			o[key] = expand(tagStyleFormat, value)
		case "user-tag-access":
			o[key] = expand(tagAccessFormat, value)
		case "ha", "crs", "migration":
			o[key] = schedulingFormats[key].Parse(value)
		default:
			o[key] = value
		}
	}
	if !c.May("/", "Sys.Audit") {
		maps.DeleteFunc(o, func(key string, _ any) bool { return key != "tag-style" && key != "console" })
	}
	o["allowed-tags"] = append([]string{}, s.allowedTags(c.Job)...)
	return o, nil
}

func expand(format param.Properties, text string) reply.Object {
	o := reply.Object{}
	for key, value := range format.Parse(text) {
		if o[key] = param.Typed(format.Keys, key, value); strings.HasSuffix(key, "-list") {
			o[key] = param.Split(value)
		}
	}
	return o
}

func updateOptions(c *api.Call) (any, error) {
	maps.Copy(c.Datacenter, c.Given(datacenterOptions))
	for _, key := range c.List("delete") {
		delete(c.Datacenter, key)
	}
	return nil, nil
}

func (s *Service) allowedTags(j *task.Job) []string {
	access, registered := tagAccessFormat.Parse(j.Datacenter["user-tag-access"]), param.Split(j.Datacenter["registered-tags"])
	privileged, mode := j.May("/", "Sys.Modify"), access["user-allow"]
	if mode == "none" && !privileged {
		return nil
	}
	tags := param.Split(access["user-allow-list"])
	if privileged || mode != "list" && mode != "none" {
		for _, v := range s.VMs.ByID {
			if j.May(acl.VMPath(v.ID), "VM.Audit") {
				tags = append(tags, param.Split(v.Config["tags"])...)
			}
		}
	}
	if privileged {
		return param.SortedSet(append(tags, registered...))
	}
	return slices.DeleteFunc(param.SortedSet(tags), func(tag string) bool { return slices.Contains(registered, tag) })
}

// CheckTags applies the datacenter's rules to every tag that is added or removed.
func (s *Service) CheckTags(j *task.Job, vmid int, before, after string) error {
	if err := j.Require(acl.VMPath(vmid), "VM.Config.Options"); err != nil || j.May("/", "Sys.Modify") {
		return err
	}
	free := cmp.Or(tagAccessFormat.Parse(j.Datacenter["user-tag-access"])["user-allow"], "free") == "free"
	old, wanted := param.Split(before), param.Split(after)
	for _, tag := range slices.Concat(old, wanted) {
		if slices.Contains(old, tag) == slices.Contains(wanted, tag) {
			continue
		}
		if slices.Contains(param.Split(j.Datacenter["registered-tags"]), tag) || (!free && !slices.Contains(s.allowedTags(j), tag)) {
			return reply.Forbidden("/", "Sys.Modify for modifying tag '"+tag+"'")
		}
	}
	return nil
}

// NormalizeTags gives tags the form in which they are stored. None at all reads back as a space.
func (s *Service) NormalizeTags(text string) string {
	style := tagStyleFormat.Parse(s.Cluster.Datacenter["tag-style"])
	if style["case-sensitive"] != "1" {
		text = strings.ToLower(text)
	}
	var tags []string
	for _, tag := range param.Split(text) {
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	if style["ordering"] != "config" {
		slices.Sort(tags)
	}
	return cmp.Or(strings.Join(tags, ";"), " ")
}
