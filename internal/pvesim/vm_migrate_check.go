package pvesim

import "slices"

// readMigration tells what would stand in a migration's way. It answers for every host, whatever the target.
func readMigration(c *call, v *vm) (any, error) {
	if err := v.checkLock(false); err != nil {
		return nil, err
	}
	allowed, obstacles := []string{}, object{}
	for _, h := range c.hosts {
		if h == v.host {
			continue
		}
		found := c.migrationObstacles(v, h)
		if obstacles[h.Name] = found; len(found) == 0 {
			allowed = append(allowed, h.Name)
		}
	}
	mapped := object{}
	for _, key := range v.config.keys("hostpci") {
		if mapping := pciFormat.Parse(v.config[key])["mapping"]; mapping != "" {
			mapped[key] = object{"name": mapping}
		}
	}
	o := object{
		"running": bit(v.run != nil), "allowed_nodes": allowed, "not_allowed_nodes": obstacles, "local_disks": c.localDisks(v),
		"local_resources": v.config.localDevices(), "mapped-resources": append([]string{}, sortedKeys(mapped)...), "mapped-resource-info": mapped,
	}
	if c.release >= 9 {
		if o["has-dbus-vmstate"] = 1; c.ha.manages(v.sid()) {
			o["dependent-ha-resources"] = append([]string{}, c.ha.companions(v.sid())...)
		}
	}
	return o, nil
}

func (s *Server) migrationObstacles(v *vm, target *host) object {
	var storages, devices []string
	for _, d := range v.config.drives() {
		if ref, err := s.volumeRef(d.file()); err == nil && ref.checkEnabled(target) != nil {
			storages = append(storages, ref.id)
		}
	}
	for _, key := range v.config.keys("hostpci") {
		if mapping := pciFormat.Parse(v.config[key])["mapping"]; mapping != "" && len(s.mappedDevices(mapping, target)) == 0 {
			devices = append(devices, key)
		}
	}
	o := object{}
	if storages != nil {
		o["unavailable_storages"] = sortedSet(storages)
	}
	if devices != nil {
		o["unavailable-resources"] = devices
	}
	if s.release < 9 || !s.ha.manages(v.sid()) {
		return o
	}
	if blocking := s.ha.describeBlockers(v.sid(), target.Name); blocking != nil {
		o["blocking-ha-resources"] = blocking
	}
	return o
}

// localDevices lists the keys that name hardware of the host without a mapping.
func (c config) localDevices() []string {
	return slices.DeleteFunc(append([]string{}, c.keys("hostpci", "usb", "serial", "parallel")...), func(key string) bool {
		device := pciFormat.Parse(c[key])
		return c[key] == "socket" || device["host"] == "spice" || device["mapping"] != ""
	})
}

func (s *Server) localDisks(v *vm) []object {
	list := []object{}
	for _, d := range v.config.volumes() {
		if ref, err := s.volumeRef(d.file()); err != nil || ref.shared() || d.values["shared"] == "1" {
			continue
		}
		unused := family(d.key) == "unused"
		o := object{
			"volid": d.file(), "cdrom": bit(!d.isDisk()), "replicate": bit(d.values["replicate"] != "0"), "shared": 0,
			"is_unused": bit(unused), "is_attached": bit(!unused), "is_vmstate": 0, "is_tpmstate": bit(d.key == "tpmstate0"),
		}
		if !unused {
			o["drivename"] = d.key
		}
		if d.size() > 0 {
			o["size"] = d.size()
		}
		if s.release >= 9 {
			o["is_cloudinit"] = bit(d.isCloudInit())
		}
		snapshots := object{}
		for name, snap := range v.snapshots {
			if snap.attaches(d.file()) {
				snapshots[name], o["referenced_in_snapshot"] = 1, snapshots
			}
		}
		list = append(list, o)
	}
	return list
}
