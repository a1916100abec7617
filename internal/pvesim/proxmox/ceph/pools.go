package ceph

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

var poolOptions = param.Set{
	"size": param.Int.Min(1).Max(7), "min_size": param.Int.Min(1).Max(7),
	"pg_num": param.Int.Min(1).Max(32768), "pg_num_min": param.Int.Max(32768), "crush_rule": param.String,
	"application": param.Enum("rbd", "cephfs", "rgw"), "pg_autoscale_mode": param.Enum("on", "off", "warn"),
	"target_size": param.Match(`\d+(\.\d+)?[KMGT]?`), "target_size_ratio": param.Number,
}

func (s *Service) poolRoutes() []api.Route {
	const pools = basePath + "/pool"
	modify := api.Needs("/", "Sys.Modify")
	return []api.Route{
		api.On("GET "+pools, nil, mayAudit, s.listPools),
		api.On("POST "+pools, poolOptions.With(param.Set{
			"name": param.Match(`[^:/\s]+`).Required(), "add_storages": param.Bool, "erasure-coding": param.String,
		}), modify, s.createPool),
		api.On("PUT "+pools+"/{name}", poolOptions, modify, s.updatePool),
		api.On("DELETE "+pools+"/{name}", param.Set{"force": param.Bool, "remove_storages": param.Bool, "remove_ecprofile": param.Bool}, modify, s.destroyPool),
		api.On("GET "+pools+"/{name}", nil, mayAudit, func(*api.Call) (any, error) { return []reply.Object{{"name": "status"}}, nil }),
		api.On("GET "+pools+"/{name}/status", param.Set{"verbose": param.Bool}, mayAudit, s.poolStatus),
	}
}

// listPools leaves out usage and the autoscaler's advice, which come from a manager.
func (s *Service) listPools(c *api.Call) (any, error) {
	var pools, rules []reply.Object
	if err := s.askMonitor(c.Job, &pools, "osd pool ls", "detail"); err != nil {
		return nil, err
	}
	if err := s.askMonitor(c.Job, &rules, "osd crush rule dump"); err != nil {
		return nil, err
	}
	list := []reply.Object{}
	for _, p := range pools {
		options, _ := p["options"].(reply.Object)
		o := reply.Object{
			"pool": p["pool_id"], "type": "replicated", "pg_num_min": options["pg_num_min"],
			"target_size": options["target_size_bytes"], "target_size_ratio": options["target_size_ratio"],
		}
		for _, key := range []string{"pool_name", "size", "min_size", "pg_num", "crush_rule", "pg_autoscale_mode", "application_metadata"} {
			o[key] = p[key]
		}
		if fmt.Sprint(p["type"]) == "3" {
			o["type"] = "erasure"
		}
		for _, rule := range rules {
			if rule["rule_id"] == p["crush_rule"] {
				o["crush_rule_name"] = rule["rule_name"]
			}
		}
		list = append(list, o)
	}
	return list, nil
}

func (s *Service) poolStatus(c *api.Call) (any, error) {
	var p, applications reply.Object
	name := c.Text("name")
	if err := s.askMonitor(c.Job, &p, "osd pool get", name, "all"); err != nil {
		return nil, err
	}
	o := reply.Object{"id": p["pool_id"], "name": name, "target_size": p["target_size_bytes"]}
	for _, key := range []string{"size", "min_size", "pg_num", "pg_num_min", "pgp_num", "crush_rule", "pg_autoscale_mode", "target_size_ratio"} {
		o[key] = p[key]
	}
	for _, key := range []string{"noscrub", "nodeep-scrub", "nodelete", "nopgchange", "nosizechange", "write_fadvise_dontneed", "hashpspool", "use_gmt_hitset", "fast_read"} {
		text := fmt.Sprint(p[key])
		set := text == "true" || text == "1"
		if o[key] = set; c.Release < 9 {
			o[key] = fmt.Sprint(reply.Bit(set))
		}
	}
	if !c.Flag("verbose") {
		return o, nil
	}
	err := s.askMonitor(c.Job, &applications, "osd pool application get", name)
	o["application_list"] = append([]string{}, param.SortedKeys(applications)...)
	return o, err
}

// poolSettings gives the parameters under Ceph's names.
func poolSettings(c *api.Call) param.Section {
	settings := c.Given(poolOptions)
	if size, ok := settings["target_size"]; ok {
		settings["target_size_bytes"] = fmt.Sprint(param.ParseSize(size))
		delete(settings, "target_size")
	}
	return settings
}

// createPool never asks whether the pool exists, so it resets one that does to the defaults.
func (s *Service) createPool(c *api.Call) (any, error) {
	name := c.Text("name")
	if c.Has("erasure-coding") {
		return nil, reply.Refused("pvesim has no erasure-coded pools")
	}
	if c.Flag("add_storages") {
		if err := c.Require("/storage", "Datastore.Allocate"); err != nil {
			return nil, err
		}
		if len(param.Set{"id": param.StorageID}.Check(url.Values{"id": {name}}, c.Release)) > 0 {
			return nil, reply.Fail("storage ID '%s' contains illegal characters", name)
		}
	}
	settings := param.Section{"pg_num": "128", "size": "3", "min_size": "2", "application": "rbd", "pg_autoscale_mode": "warn"}
	maps.Copy(settings, poolSettings(c))
	return c.Fork("cephcreatepool", name, func(j *task.Job) error {
		if err := s.askMonitor(j, nil, "osd pool create", name, settings["pg_num"]); err != nil {
			return err
		}
		if err := s.setPool(j, name, settings); err != nil || !c.Flag("add_storages") {
			return err
		}
		if s.Storages.ByID[name] != nil {
			return reply.Fail("adding PVE storage for ceph pool '%s' failed: create storage failed: storage ID '%[1]s' already defined", name)
		}
		_, err := s.Storages.Add(name, "rbd", param.Section{"pool": name, "krbd": "0", "content": "rootdir,images"}, 0)
		return err
	}).UPID, nil
}

func (s *Service) updatePool(c *api.Call) (any, error) {
	name := c.Text("name")
	return c.Fork("cephsetpool", name, func(j *task.Job) error { return s.setPool(j, name, poolSettings(c)) }).UPID, nil
}

// setPool applies what it can, and then names what it could not.
func (s *Service) setPool(j *task.Job, name string, settings param.Section) error {
	var current reply.Object
	if err := j.Work(); err != nil {
		return err
	}
	if err := s.askMonitor(j, &current, "osd pool get", name, "all"); err != nil {
		return err
	}
	// The size goes first, since changing it resets min_size.
	keys := param.SortedKeys(settings)
	if i := slices.Index(keys, "size"); i >= 0 {
		keys = slices.Insert(slices.Delete(keys, i, i+1), 0, "size")
	}
	var failed []string
	for _, key := range keys {
		value := settings[key]
		if held, ok := current[key]; ok && fmt.Sprint(held) == value {
			j.Log("skipping '%s', did not change", key)
			continue
		}
		j.Log("pool %s: applying %s = %s", name, key, value)
		prefix, args := "osd pool set", []string{name, key, value}
		if key == "application" {
			prefix, args = "osd pool application enable", []string{name, value}
		}
		if err := s.askMonitor(j, nil, prefix, args...); err != nil {
			j.Log("%v", err)
			failed = append(failed, key)
		}
	}
	if len(failed) > 0 {
		return reply.Fail("Could not set: %s", strings.Join(param.SortedSet(failed), ", "))
	}
	return nil
}

// destroyPool sees only the disks of configured storages. Any other image goes with the pool.
func (s *Service) destroyPool(c *api.Call) (any, error) {
	name := c.Text("name")
	if err := c.Require("/storage", "Datastore.Allocate"); err != nil && c.Flag("remove_storages") {
		return nil, err
	}
	return c.Fork("cephdestroypool", name, func(j *task.Job) error {
		storages := s.storagesOnPool(name)
		for _, st := range storages {
			if !c.Flag("force") && len(st.Images) > 0 {
				return reply.Fail("ceph pool '%s' still in use by storage '%s'", name, st.ID)
			}
		}
		if err := j.Work(); err != nil {
			return err
		}
		if err := s.askMonitor(j, nil, "osd pool get", name, "all"); err != nil {
			return err
		}
		if err := s.askMonitor(j, nil, "osd pool delete", name, name); err != nil {
			return err
		}
		for _, st := range storages {
			if st.Settings["monhost"] != "" {
				continue
			}
			if clear(st.Images); c.Flag("remove_storages") {
				s.Storages.Remove(st.ID)
			}
		}
		return nil
	}).UPID, nil
}
