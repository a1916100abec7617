package pvesim

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// cephPoolSettings gives the parameters under Ceph's names.
func (c *call) cephPoolSettings() config {
	settings := c.given(cephPoolOptions)
	if size, ok := settings["target_size"]; ok {
		settings["target_size_bytes"] = fmt.Sprint(param.ParseSize(size))
		delete(settings, "target_size")
	}
	return settings
}

// createCephPool never asks whether the pool exists, so it resets one that does to the defaults.
func createCephPool(c *call) (any, error) {
	name := c.text("name")
	if c.has("erasure-coding") {
		return nil, refused("pvesim has no erasure-coded pools")
	}
	if c.flag("add_storages") {
		if err := c.require("/storage", "Datastore.Allocate"); err != nil {
			return nil, err
		}
		if len(param.Set{"id": param.StorageID}.Check(url.Values{"id": {name}}, c.release)) > 0 {
			return nil, fail("storage ID '%s' contains illegal characters", name)
		}
	}
	settings := config{"pg_num": "128", "size": "3", "min_size": "2", "application": "rbd", "pg_autoscale_mode": "warn"}
	maps.Copy(settings, c.cephPoolSettings())
	return c.fork("cephcreatepool", name, func(j *job) error {
		if err := j.askMonitor(nil, "osd pool create", name, settings["pg_num"]); err != nil {
			return err
		}
		if err := j.setCephPool(name, settings); err != nil || !c.flag("add_storages") {
			return err
		}
		if j.storages[name] != nil {
			return fail("adding PVE storage for ceph pool '%s' failed: create storage failed: storage ID '%[1]s' already defined", name)
		}
		_, err := j.addStorage(name, "rbd", config{"pool": name, "krbd": "0", "content": "rootdir,images"}, 0)
		return err
	}).upid, nil
}

func updateCephPool(c *call) (any, error) {
	name := c.text("name")
	return c.fork("cephsetpool", name, func(j *job) error { return j.setCephPool(name, c.cephPoolSettings()) }).upid, nil
}

// setCephPool applies what it can, and then names what it could not.
func (j *job) setCephPool(name string, settings config) error {
	var current object
	if err := j.work(); err != nil {
		return err
	}
	if err := j.askMonitor(&current, "osd pool get", name, "all"); err != nil {
		return err
	}
	// The size goes first, since changing it resets min_size.
	keys := sortedKeys(settings)
	if i := slices.Index(keys, "size"); i >= 0 {
		keys = slices.Insert(slices.Delete(keys, i, i+1), 0, "size")
	}
	var failed []string
	for _, key := range keys {
		value := settings[key]
		if held, ok := current[key]; ok && fmt.Sprint(held) == value {
			j.log("skipping '%s', did not change", key)
			continue
		}
		j.log("pool %s: applying %s = %s", name, key, value)
		prefix, args := "osd pool set", []string{name, key, value}
		if key == "application" {
			prefix, args = "osd pool application enable", []string{name, value}
		}
		if err := j.askMonitor(nil, prefix, args...); err != nil {
			j.log("%v", err)
			failed = append(failed, key)
		}
	}
	if len(failed) > 0 {
		return fail("Could not set: %s", strings.Join(sortedSet(failed), ", "))
	}
	return nil
}

// destroyCephPool sees only the disks of configured storages. Any other image goes with the pool.
func destroyCephPool(c *call) (any, error) {
	name := c.text("name")
	if c.flag("remove_storages") {
		if err := c.require("/storage", "Datastore.Allocate"); err != nil {
			return nil, err
		}
	}
	return c.fork("cephdestroypool", name, func(j *job) error {
		storages := j.storagesOnPool(name)
		for _, st := range storages {
			if !c.flag("force") && len(st.images) > 0 {
				return fail("ceph pool '%s' still in use by storage '%s'", name, st.id)
			}
		}
		if err := j.work(); err != nil {
			return err
		}
		if err := j.askMonitor(nil, "osd pool get", name, "all"); err != nil {
			return err
		}
		if err := j.askMonitor(nil, "osd pool delete", name, name); err != nil {
			return err
		}
		for _, st := range storages {
			if st.settings["monhost"] != "" {
				continue
			}
			if clear(st.images); c.flag("remove_storages") {
				j.removeStorage(st.id)
			}
		}
		return nil
	}).upid, nil
}
