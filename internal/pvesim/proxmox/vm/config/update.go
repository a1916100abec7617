package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// update is one write to a VM's config. It first stages every change as pending, one key at a
// time, and then applies what it can; so a failure halfway leaves the earlier keys pending.
type update struct {
	*Service
	VMID             int
	Values           qemuconf.Config
	deletes, reverts []string
	digest           string
	force, skipLock  bool
}

func (u *update) check(j *task.Job, v *vm.VM) error {
	if err := reply.FirstError(v.CheckDigest(u.digest), CheckCPUModel(j, v.Config["cpu"], u.Values["cpu"]), v.CheckLock(u.skipLock)); err != nil {
		return err
	}
	after := qemuconf.Config{}
	for _, values := range []qemuconf.Config{v.Config, v.Pending, u.Values} {
		maps.Copy(after, values)
	}
	if u.Values["memory"]+u.Values["balloon"] != "" && param.Atoi(after["balloon"]) > after.MemoryMiB() {
		return reply.Fail("balloon value too large (must be smaller than assigned memory)")
	}
	return nil
}

func (u *update) run(j *task.Job) error {
	return u.VMs.WithLock(j, u.VMID, func(v *vm.VM) error {
		if err := u.check(j, v); err != nil {
			return err
		}
		if err := j.Work(); err != nil {
			return err
		}
		return u.apply(j, v)
	})
}

func (u *update) apply(j *task.Job, v *vm.VM) error {
	j.Log("update VM %d: -%s", v.ID, strings.Join(append(param.SortedKeys(u.Values), u.deletes...), " -"))
	for _, key := range u.reverts {
		delete(v.Pending, key)
		delete(v.PendingDeletes, key)
	}
	for _, key := range u.deletes {
		if err := u.stageDelete(j, v, key); err != nil {
			return err
		}
	}
	for _, key := range param.SortedKeys(u.Values) {
		if err := u.stage(j, v, key); err != nil {
			return err
		}
		delete(v.PendingDeletes, key)
	}
	maps.DeleteFunc(v.Pending, func(key, value string) bool { return v.Config[key] == value })
	return u.ApplyPending(j, v)
}

// stagedBootOrder is the boot order with this update's earlier changes.
func stagedBootOrder(v *vm.VM) []string {
	return qemuconf.Config{"boot": cmp.Or(v.Pending["boot"], v.Config["boot"])}.BootOrder()
}

func (u *update) stageDelete(j *task.Job, v *vm.VM, key string) error {
	value := cmp.Or(v.Config[key], v.Pending[key])
	if value == "" {
		j.Log("cannot delete '%s' - not set in current configuration!", key)
		return nil
	}
	var err error
	switch d := qemuconf.ParseDrive(key, value); {
	case qemuconf.Family(key) == "unused":
		if err = reply.FirstError(v.CheckProtection("can't remove unused disk '%s'", d.File()), checkDrivePrivileges(j, v.ID, d)); err == nil {
			err = u.VMs.FreeOwned(j, v, d)
		}
	case qemuconf.IsDrive(key):
		if err = reply.FirstError(v.CheckProtection("can't remove drive '%s'", key), checkDrivePrivileges(j, v.ID, d)); err == nil && v.Pending[key] != "" {
			u.VMs.DetachDrive(v, qemuconf.ParseDrive(key, v.Pending[key]))
		}
	case key == "tags":
		err = u.Datacenter.CheckTags(j, v.ID, value, "")
	case qemuconf.Family(key) == "serial" && value != "socket" && j.User != acl.Root:
		err = reply.Fail("only root can delete '%s' config for real devices", key)
	default:
		err = reply.FirstError(CheckDevice(j, v.ID, "", key, value), u.CheckBridges(j, qemuconf.Config{key: value}))
	}
	if err != nil {
		return err
	}
	if order := stagedBootOrder(v); slices.Contains(order, key) {
		v.Pending["boot"] = qemuconf.PrintBootOrder(slices.DeleteFunc(order, func(device string) bool { return device == key }))
	}
	if delete(v.Pending, key); qemuconf.Family(key) == "unused" {
		delete(v.Config, key)
	} else if v.Config[key] != "" {
		v.PendingDeletes[key] = u.force
	}
	return nil
}

func (u *update) stage(j *task.Job, v *vm.VM, key string) (err error) {
	value, old := u.Values[key], v.Config[key]
	switch {
	case key == "description" && value == "":
		delete(v.Config, key)
		return nil
	case key == "tags":
		value, err = u.Datacenter.NormalizeTags(value), u.Datacenter.CheckTags(j, v.ID, old, value)
	case value == "" || value == v.Pending[key]:
		return nil // an empty value does not survive the config file
	case qemuconf.IsDrive(key):
		value, err = u.stageDrive(j, v, qemuconf.ParseDrive(key, value))
	case key == "boot":
		value, err = u.checkBoot(v, value)
	default:
		err = reply.FirstError(CheckDevice(j, v.ID, "", key, old), CheckDevice(j, v.ID, "", key, value), u.CheckBridges(j, qemuconf.Config{key: old}))
	}
	if err == nil {
		v.Pending[key] = value
	}
	return err
}

func (u *update) stageDrive(j *task.Job, v *vm.VM, d qemuconf.Drive) (string, error) {
	old := qemuconf.ParseDrive(d.Key, cmp.Or(v.Config[d.Key], d.String()))
	if err := reply.FirstError(checkDrivePrivileges(j, v.ID, old), checkDrivePrivileges(j, v.ID, d)); err != nil {
		return "", err
	}
	if d.Key == "tpmstate0" && old.File() == d.File() && cmp.Or(old.Values["version"], "v1.2") != cmp.Or(d.Values["version"], "v1.2") {
		return "", reply.Fail("cannot change TPM state version after creation")
	}
	p := vm.VolumeCreator{Registry: u.VMs, Job: j, VM: v}
	d, err := p.Create(d)
	if err != nil {
		p.Created.Discard(v.Host)
		return "", err
	}
	if staged := qemuconf.ParseDrive(d.Key, v.Pending[d.Key]); staged.File() != d.File() {
		u.VMs.DetachDrive(v, staged)
	}
	if order := stagedBootOrder(v); d.IsCD() && len(order) > 0 && !slices.Contains(order, d.Key) && u.Values["boot"] == "" {
		v.Pending["boot"] = qemuconf.PrintBootOrder(append(order, d.Key))
	}
	return d.String(), nil
}

func (u *update) checkBoot(v *vm.VM, value string) (string, error) {
	order := qemuconf.Config{"boot": value}.BootOrder()
	if len(order) == 0 {
		return value, nil
	}
	for _, device := range order {
		if v.Config[device]+v.Pending[device]+u.Values[device] == "" || slices.Contains(u.deletes, device) {
			return "", reply.Fail("invalid bootorder: device '%s' does not exist'", device)
		}
	}
	if v.Config["bootdisk"] != "" {
		v.PendingDeletes["bootdisk"] = false
	}
	return qemuconf.PrintBootOrder(order), nil
}

// immediateOptions change on a running VM whatever its hotplug setting.
var immediateOptions = strings.Fields("description hookscript lock migrate_downtime migrate_speed name onboot protection shares " +
	"startup tags vmstatestorage cpulimit cpuunits unused " +
	"cicustom cipassword citype ciuser ciupgrade nameserver searchdomain sshkeys ipconfig")

// ApplyPending applies every pending change to a stopped VM, and to a running one those that it can take.
func (s *Service) ApplyPending(j *task.Job, v *vm.VM) error {
	problems := map[string]string{}
	for _, key := range param.SortedKeys(v.PendingDeletes) {
		if v.Process != nil && !hotplugs(v, key, "") {
			continue
		}
		if d := qemuconf.ParseDrive(key, v.Config[key]); qemuconf.IsDrive(key) && !v.PendingDeletes[key] {
			s.VMs.DetachDrive(v, d)
		} else if qemuconf.IsDrive(key) {
			if err := s.VMs.FreeOwned(j, v, d); err != nil {
				problems[key] = fmt.Sprintf("unable to apply pending change %s : %v", key, err)
				continue
			}
		}
		delete(v.Config, key)
		delete(v.PendingDeletes, key)
	}
	newCloudInit := false
	for _, key := range param.SortedKeys(v.Pending) {
		value := v.Pending[key]
		if v.Process != nil && !hotplugs(v, key, value) {
			continue
		}
		if bridge := qemuconf.NetFormat.Parse(value)["bridge"]; v.Process != nil && qemuconf.Family(key) == "net" && bridge != "" && !v.Host.HasBridge(bridge) {
			problems[key] = fmt.Sprintf("hotplug problem - bridge '%s' does not exist\n", bridge)
			continue
		}
		if old, d := qemuconf.ParseDrive(key, v.Config[key]), qemuconf.ParseDrive(key, value); qemuconf.IsDrive(key) && old.File() != d.File() {
			s.VMs.DetachDrive(v, old)
			newCloudInit = newCloudInit || d.IsCloudInit()
		}
		v.Config[key] = value
		delete(v.Pending, key)
	}
	v.ForgetReattached()
	if len(problems) > 0 {
		return reply.BadParams(problems)
	}
	if newCloudInit {
		_, _, err := s.Boot.GenerateCloudInit(j, v)
		return err
	}
	return nil
}

// hotplugs reports whether a running VM can take a value. An empty one is a deletion.
func hotplugs(v *vm.VM, key, value string) bool {
	old := v.Config[key]
	switch qemuconf.Family(key) {
	case "net":
		return v.Config.Hotplug("network") || sameIn(qemuconf.NetFormat, old, value, "model", "macaddr", "queues", "mtu")
	case "scsi", "virtio", "ide", "sata":
		return hotplugsDrive(v, key, old, value)
	case "memory":
		return v.Config.Hotplug("memory") && v.Config.Flag("numa")
	case "vcpus":
		return v.Config.Hotplug("cpu")
	case "tablet":
		return v.Config.Hotplug("usb")
	case "usb":
		return v.Config.Hotplug("usb") && v.Config["ostype"] == "l26"
	case "balloon":
		return (old == "0") == (value == "0")
	case "hotplug":
		return !strings.Contains(old+value, "cpu") && !strings.Contains(old+value, "memory")
	case "agent":
		return old != "" && value != "" && sameIn(qemuconf.AgentFormat, old, value, "enabled", "type")
	}
	return slices.Contains(immediateOptions, qemuconf.Family(key))
}

func hotplugsDrive(v *vm.VM, key, old, value string) bool {
	if old != "" && value != "" {
		if !qemuconf.ParseDrive(key, old).IsDisk() {
			return !qemuconf.ParseDrive(key, value).IsDisk()
		}
		if sameIn(qemuconf.DriveFormat, old, value, "file") {
			return sameIn(qemuconf.DriveFormat, old, value, "aio", "discard", "iothread", "queues", "product", "cache", "ssd", "vendor", "ro")
		}
	}
	return v.Config.Hotplug("disk") && qemuconf.Family(key) != "ide" && qemuconf.Family(key) != "sata"
}

func sameIn(format param.Properties, a, b string, keys ...string) bool {
	first, second := format.Parse(a), format.Parse(b)
	return !slices.ContainsFunc(keys, func(key string) bool { return first[key] != second[key] })
}
