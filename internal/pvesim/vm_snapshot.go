package pvesim

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

var snapshotName = param.ConfigID.MaxLength(40)

func snapshotRoutes() []route {
	const list, one = vmPath + "/snapshot", vmPath + "/snapshot/{snapname}"
	manage := onVM("VM.Snapshot")
	return []route{
		{"GET " + list, nil, onVM("VM.Audit"), vmHandler(listSnapshots)},
		{"POST " + list, param.Set{"snapname": snapshotName.Required(), "vmstate": param.Bool, "description": param.String}, manage, createSnapshot},
		{"DELETE " + one, param.Set{"force": param.Bool}, manage, deleteSnapshot},
		{"GET " + one + "/config", nil, onVM("VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"), vmHandler(func(c *call, v *vm) (any, error) {
			return v.showSnapshot(c.text("snapname"))
		})},
		{"PUT " + one + "/config", param.Set{"description": param.String}, manage, describeSnapshot},
		{"POST " + one + "/rollback", param.Set{"start": param.Bool}, onVM("VM.Snapshot", "VM.Snapshot.Rollback"), rollBack},
		{"GET " + vmPath + "/feature", param.Set{
			"feature": param.Enum("snapshot", "clone", "copy").Required(), "snapname": snapshotName,
		}, onVM("VM.Audit"), vmHandler(readFeature)},
	}
}

func (v *vm) snapshot(name string) (config, error) {
	if snap := v.snapshots[name]; snap != nil {
		return snap, nil
	}
	return nil, fail("snapshot '%s' does not exist", name)
}

// hardware is the part of a config that a snapshot takes and a rollback puts back.
func (c config) hardware() config {
	values := maps.Clone(c)
	maps.DeleteFunc(values, func(key, _ string) bool {
		return family(key) == "unused" || slices.Contains([]string{"snapstate", "snaptime", "vmstate", "lock", "description"}, key)
	})
	return values
}

// disks lists what a snapshot covers: every drive but the CDs, whoever owns its volume.
func (c config) disks() []drive {
	return slices.DeleteFunc(c.drives(), func(d drive) bool { return !d.isDisk() })
}

func (c config) attaches(volid string) bool {
	return slices.ContainsFunc(c.drives(), func(d drive) bool { return d.file() == volid })
}

func (v *vm) snapshotUses(volid string) bool {
	return slices.ContainsFunc(sortedKeys(v.snapshots), func(name string) bool { return v.snapshots[name].attaches(volid) })
}

// savedStates lists the volumes that hold the memory of snapshots.
func (v *vm) savedStates() (drives []drive) {
	for _, name := range sortedKeys(v.snapshots) {
		if volid := v.snapshots[name]["vmstate"]; volid != "" {
			drives = append(drives, parseDrive("vmstate", volid))
		}
	}
	return drives
}

func listSnapshots(_ *call, v *vm) (any, error) {
	list := []object{}
	for _, name := range sortedKeys(v.snapshots) {
		snap := v.snapshots[name]
		o := object{"name": name, "snaptime": atoi(snap["snaptime"]), "vmstate": bit(snap["vmstate"] != ""), "description": snap["description"]}
		setText(o, "parent", snap["parent"])
		setText(o, "snapstate", snap["snapstate"])
		list = append(list, o)
	}
	current := object{"name": "current", "digest": v.digest(), "running": bit(v.run != nil), "description": "You are here!"}
	setText(current, "parent", v.config["parent"])
	return append(list, current), nil
}

func (v *vm) showSnapshot(name string) (object, error) {
	snap, err := v.snapshot(name)
	o := object{}
	for key, value := range snap {
		if o[key] = shownOption(key, value); key == "snaptime" {
			o[key] = atoi(value)
		}
	}
	return o, err
}

func (c config) describe(text string) {
	if c["description"] = strings.TrimRight(text, " \t\r\n"); c["description"] == "" {
		delete(c, "description")
	}
}

func describeSnapshot(c *call) (any, error) {
	if !c.has("description") {
		return nil, nil
	}
	return nil, c.withVM(c.vmid(), func(v *vm) error {
		snap, err := v.snapshot(c.text("snapname"))
		if err = firstError(v.checkLock(false), err); err == nil {
			snap.describe(c.text("description"))
		}
		return err
	})
}

func readFeature(c *call, v *vm) (any, error) {
	values := v.config
	if c.has("snapname") {
		var err error
		if values, err = v.snapshot(c.text("snapname")); err != nil {
			return nil, err
		}
	}
	hosts := []string{}
	for _, h := range c.hosts {
		if !slices.ContainsFunc(values.drives(), func(d drive) bool {
			ref, err := c.volumeRef(d.file())
			return err == nil && (ref.checkEnabled(h) != nil || (!ref.shared() && h != v.host))
		}) {
			hosts = append(hosts, h.Name)
		}
	}
	return object{"hasFeature": bit(c.hasFeature(values, c.text("feature"), c.has("snapname"))), "nodes": hosts}, nil
}

func (s *Server) hasFeature(values config, feature string, ofSnapshot bool) bool {
	return !slices.ContainsFunc(values.disks(), func(d drive) bool {
		ref, err := s.volumeRef(d.file())
		if err != nil {
			return feature != "copy" // a device of the host
		}
		return !ref.hasFeature(feature, ofSnapshot)
	})
}
