package ceph

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

// poolSettings gives the parameters under Ceph's names.
func poolSettings(c *api.Call) conf.Section {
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
	settings := conf.Section{"pg_num": "128", "size": "3", "min_size": "2", "application": "rbd", "pg_autoscale_mode": "warn"}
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
		_, err := s.Storages.Add(name, "rbd", conf.Section{"pool": name, "krbd": "0", "content": "rootdir,images"}, 0)
		return err
	}).UPID, nil
}

func (s *Service) updatePool(c *api.Call) (any, error) {
	name := c.Text("name")
	return c.Fork("cephsetpool", name, func(j *task.Job) error { return s.setPool(j, name, poolSettings(c)) }).UPID, nil
}

// setPool applies what it can, and then names what it could not.
func (s *Service) setPool(j *task.Job, name string, settings conf.Section) error {
	var current reply.Object
	if err := j.Work(); err != nil {
		return err
	}
	if err := s.askMonitor(j, &current, "osd pool get", name, "all"); err != nil {
		return err
	}
	// The size goes first, since changing it resets min_size.
	keys := conf.SortedKeys(settings)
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
		return reply.Fail("Could not set: %s", strings.Join(conf.SortedSet(failed), ", "))
	}
	return nil
}

// destroyPool sees only the disks of configured storages. Any other image goes with the pool.
func (s *Service) destroyPool(c *api.Call) (any, error) {
	name := c.Text("name")
	if c.Flag("remove_storages") {
		if err := c.Require("/storage", "Datastore.Allocate"); err != nil {
			return nil, err
		}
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
