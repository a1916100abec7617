package migrate

import (
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// readMigration tells what would stand in a migration's way. It answers for every host, whatever the target.
func (s *Service) readMigration(c *api.Call, v *vm.VM) (any, error) {
	if err := v.CheckLock(false); err != nil {
		return nil, err
	}
	allowed, obstacles := []string{}, reply.Object{}
	for _, h := range c.Hosts {
		if h == v.Host {
			continue
		}
		found := s.migrationObstacles(v, h)
		if obstacles[h.Name] = found; len(found) == 0 {
			allowed = append(allowed, h.Name)
		}
	}
	mapped := reply.Object{}
	for _, key := range v.Config.Keys("hostpci") {
		if mapping := v.Config.PCIMapping(key); mapping != "" {
			mapped[key] = reply.Object{"name": mapping}
		}
	}
	o := reply.Object{
		"running": reply.Bit(v.Process != nil), "allowed_nodes": allowed, "not_allowed_nodes": obstacles, "local_disks": s.localDisks(v),
		"local_resources": v.Config.LocalDevices(), "mapped-resources": append([]string{}, conf.SortedKeys(mapped)...), "mapped-resource-info": mapped,
	}
	if c.Release >= 9 {
		if o["has-dbus-vmstate"] = 1; s.HA.Manages(v.SID()) {
			o["dependent-ha-resources"] = append([]string{}, s.HA.ComigratedWith(v.SID())...)
		}
	}
	return o, nil
}

func (s *Service) migrationObstacles(v *vm.VM, target *cluster.Host) reply.Object {
	var storages, devices []string
	for _, d := range v.Config.Drives() {
		if ref, err := s.Storages.ParseVolume(d.File()); err == nil && ref.CheckEnabled(target) != nil {
			storages = append(storages, ref.ID)
		}
	}
	for _, key := range v.Config.Keys("hostpci") {
		if mapping := v.Config.PCIMapping(key); mapping != "" && len(s.Mappings.MappedDevices(mapping, target)) == 0 {
			devices = append(devices, key)
		}
	}
	o := reply.Object{}
	if storages != nil {
		o["unavailable_storages"] = conf.SortedSet(storages)
	}
	if devices != nil {
		o["unavailable-resources"] = devices
	}
	if s.Cluster.Release < 9 || !s.HA.Manages(v.SID()) {
		return o
	}
	if blocking := s.HA.DescribeBlockers(v.SID(), target.Name); blocking != nil {
		o["blocking-ha-resources"] = blocking
	}
	return o
}

func (s *Service) localDisks(v *vm.VM) []reply.Object {
	list := []reply.Object{}
	for _, d := range v.Config.Volumes() {
		if ref, err := s.Storages.ParseVolume(d.File()); err != nil || ref.Shared() || d.Values["shared"] == "1" {
			continue
		}
		unused := qemuconf.Family(d.Key) == "unused"
		o := reply.Object{
			"volid": d.File(), "cdrom": reply.Bit(!d.IsDisk()), "replicate": reply.Bit(d.Values["replicate"] != "0"), "shared": 0,
			"is_unused": reply.Bit(unused), "is_attached": reply.Bit(!unused), "is_vmstate": 0, "is_tpmstate": reply.Bit(d.Key == "tpmstate0"),
		}
		if !unused {
			o["drivename"] = d.Key
		}
		if d.Size() > 0 {
			o["size"] = d.Size()
		}
		if s.Cluster.Release >= 9 {
			o["is_cloudinit"] = reply.Bit(d.IsCloudInit())
		}
		snapshots := reply.Object{}
		for name, snap := range v.Snapshots {
			if snap.Attaches(d.File()) {
				snapshots[name], o["referenced_in_snapshot"] = 1, snapshots
			}
		}
		list = append(list, o)
	}
	return list
}
