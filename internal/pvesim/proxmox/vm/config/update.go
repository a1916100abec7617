package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/privileges"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/volumes"
)

// Update is one write to a VM's config. It first stages every change as pending, one key at a
// time, and then applies what it can; so a failure halfway leaves the earlier keys pending.
type Update struct {
	*Service
	VMID             int
	Values           qemuconf.Config
	deletes, reverts []string
	digest           string
	force, skipLock  bool
}

func (u *Update) check(j *task.Job, v *vm.VM) error {
	if err := reply.FirstError(v.CheckDigest(u.digest), privileges.CheckCPUModel(j, v.Config["cpu"], u.Values["cpu"]), v.CheckLock(u.skipLock)); err != nil {
		return err
	}
	after := qemuconf.Config{}
	for _, values := range []qemuconf.Config{v.Config, v.Pending, u.Values} {
		maps.Copy(after, values)
	}
	if u.Values["memory"]+u.Values["balloon"] != "" && conf.Atoi(after["balloon"]) > after.MemoryMiB() {
		return reply.Fail("balloon value too large (must be smaller than assigned memory)")
	}
	return nil
}

func (u *Update) run(j *task.Job) error {
	return u.VMs.WithLock(j, u.VMID, func(v *vm.VM) error {
		if err := u.check(j, v); err != nil {
			return err
		}
		if err := j.Work(); err != nil {
			return err
		}
		return u.Apply(j, v)
	})
}

func (u *Update) Apply(j *task.Job, v *vm.VM) error {
	j.Log("update VM %d: -%s", v.ID, strings.Join(append(conf.SortedKeys(u.Values), u.deletes...), " -"))
	for _, key := range u.reverts {
		delete(v.Pending, key)
		delete(v.PendingDeletes, key)
	}
	for _, key := range u.deletes {
		if err := u.stageDelete(j, v, key); err != nil {
			return err
		}
	}
	for _, key := range conf.SortedKeys(u.Values) {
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

func (u *Update) stageDelete(j *task.Job, v *vm.VM, key string) error {
	value := cmp.Or(v.Config[key], v.Pending[key])
	if value == "" {
		j.Log("cannot delete '%s' - not set in current configuration!", key)
		return nil
	}
	var err error
	switch d := qemuconf.ParseDrive(key, value); {
	case qemuconf.Family(key) == "unused":
		if err = reply.FirstError(v.CheckProtection("can't remove unused disk '%s'", d.File()), privileges.CheckDrivePrivileges(j, v.ID, d)); err == nil {
			err = u.Volumes.FreeOwned(j, v, d)
		}
	case qemuconf.IsDrive(key):
		if err = reply.FirstError(v.CheckProtection("can't remove drive '%s'", key), privileges.CheckDrivePrivileges(j, v.ID, d)); err == nil && v.Pending[key] != "" {
			u.Volumes.Detach(v, qemuconf.ParseDrive(key, v.Pending[key]))
		}
	case key == "tags":
		err = u.Datacenter.CheckTags(j, v.ID, value, "")
	case qemuconf.Family(key) == "serial" && value != "socket" && j.User != acl.Root:
		err = reply.Fail("only root can delete '%s' config for real devices", key)
	default:
		err = reply.FirstError(privileges.CheckDevice(j, v.ID, "", key, value), u.Privileges.CheckBridges(j, qemuconf.Config{key: value}))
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

func (u *Update) stage(j *task.Job, v *vm.VM, key string) (err error) {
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
		err = reply.FirstError(privileges.CheckDevice(j, v.ID, "", key, old), privileges.CheckDevice(j, v.ID, "", key, value), u.Privileges.CheckBridges(j, qemuconf.Config{key: old}))
	}
	if err == nil {
		v.Pending[key] = value
	}
	return err
}

func (u *Update) stageDrive(j *task.Job, v *vm.VM, d qemuconf.Drive) (string, error) {
	old := qemuconf.ParseDrive(d.Key, cmp.Or(v.Config[d.Key], d.String()))
	if err := reply.FirstError(privileges.CheckDrivePrivileges(j, v.ID, old), privileges.CheckDrivePrivileges(j, v.ID, d)); err != nil {
		return "", err
	}
	if d.Key == "tpmstate0" && old.File() == d.File() && cmp.Or(old.Values["version"], "v1.2") != cmp.Or(d.Values["version"], "v1.2") {
		return "", reply.Fail("cannot change TPM state version after creation")
	}
	p := volumes.Creator{Service: u.Volumes, Job: j, VM: v}
	d, err := p.Create(d)
	if err != nil {
		p.Created.Discard(v.Host)
		return "", err
	}
	if staged := qemuconf.ParseDrive(d.Key, v.Pending[d.Key]); staged.File() != d.File() {
		u.Volumes.Detach(v, staged)
	}
	if order := stagedBootOrder(v); d.IsCD() && len(order) > 0 && !slices.Contains(order, d.Key) && u.Values["boot"] == "" {
		v.Pending["boot"] = qemuconf.PrintBootOrder(append(order, d.Key))
	}
	return d.String(), nil
}

func (u *Update) checkBoot(v *vm.VM, value string) (string, error) {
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
