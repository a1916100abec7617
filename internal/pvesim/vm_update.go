package pvesim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
)

// update is one write to a VM's config. It first stages every change as pending, one key at a
// time, and then applies what it can; so a failure halfway leaves the earlier keys pending.
type update struct {
	vmid             int
	values           config
	deletes, reverts []string
	digest           string
	force, skipLock  bool
}

func (u *update) check(j *job, v *vm) error {
	if err := firstError(v.checkDigest(u.digest), j.checkCPUModel(v.config["cpu"], u.values["cpu"]), v.checkLock(u.skipLock)); err != nil {
		return err
	}
	after := config{}
	for _, values := range []config{v.config, v.pending, u.values} {
		maps.Copy(after, values)
	}
	if u.values["memory"]+u.values["balloon"] != "" && atoi(after["balloon"]) > after.memoryMiB() {
		return fail("balloon value too large (must be smaller than assigned memory)")
	}
	return nil
}

func (u *update) run(j *job) error {
	return j.withVM(u.vmid, func(v *vm) error {
		if err := u.check(j, v); err != nil {
			return err
		}
		if err := j.work(); err != nil {
			return err
		}
		return u.apply(j, v)
	})
}

func (u *update) apply(j *job, v *vm) error {
	j.log("update VM %d: -%s", v.id, strings.Join(append(sortedKeys(u.values), u.deletes...), " -"))
	for _, key := range u.reverts {
		delete(v.pending, key)
		delete(v.deletes, key)
	}
	for _, key := range u.deletes {
		if err := u.stageDelete(j, v, key); err != nil {
			return err
		}
	}
	for _, key := range sortedKeys(u.values) {
		if err := u.stage(j, v, key); err != nil {
			return err
		}
		delete(v.deletes, key)
	}
	maps.DeleteFunc(v.pending, func(key, value string) bool { return v.config[key] == value })
	return j.applyPending(v)
}

// stagedBootOrder is the boot order with this update's earlier changes.
func (v *vm) stagedBootOrder() []string {
	return config{"boot": cmp.Or(v.pending["boot"], v.config["boot"])}.bootOrder()
}

func (u *update) stageDelete(j *job, v *vm, key string) error {
	value := cmp.Or(v.config[key], v.pending[key])
	if value == "" {
		j.log("cannot delete '%s' - not set in current configuration!", key)
		return nil
	}
	var err error
	switch d := parseDrive(key, value); {
	case family(key) == "unused":
		if err = firstError(v.checkProtection("can't remove unused disk '%s'", d.file()), j.checkDrivePrivileges(v.id, d)); err == nil {
			err = j.freeOwned(v, d)
		}
	case isDrive(key):
		if err = firstError(v.checkProtection("can't remove drive '%s'", key), j.checkDrivePrivileges(v.id, d)); err == nil && v.pending[key] != "" {
			j.detach(v, parseDrive(key, v.pending[key]))
		}
	case key == "tags":
		err = j.checkTags(v.id, value, "")
	case family(key) == "serial" && value != "socket" && j.user != acl.Root:
		err = fail("only root can delete '%s' config for real devices", key)
	default:
		err = firstError(j.checkDevice(v.id, "", key, value), j.checkBridges(config{key: value}))
	}
	if err != nil {
		return err
	}
	if order := v.stagedBootOrder(); slices.Contains(order, key) {
		v.pending["boot"] = printBootOrder(slices.DeleteFunc(order, func(device string) bool { return device == key }))
	}
	if delete(v.pending, key); family(key) == "unused" {
		delete(v.config, key)
	} else if v.config[key] != "" {
		v.deletes[key] = u.force
	}
	return nil
}

func (u *update) stage(j *job, v *vm, key string) (err error) {
	value, old := u.values[key], v.config[key]
	switch {
	case key == "description" && value == "":
		delete(v.config, key)
		return nil
	case key == "tags":
		value, err = j.respellTags(value), j.checkTags(v.id, old, value)
	case value == "" || value == v.pending[key]:
		return nil // an empty value does not survive the config file
	case isDrive(key):
		value, err = u.stageDrive(j, v, parseDrive(key, value))
	case key == "boot":
		value, err = u.checkBoot(v, value)
	default:
		err = firstError(j.checkDevice(v.id, "", key, old), j.checkDevice(v.id, "", key, value), j.checkBridges(config{key: old}))
	}
	if err == nil {
		v.pending[key] = value
	}
	return err
}

func (u *update) stageDrive(j *job, v *vm, d drive) (string, error) {
	old := parseDrive(d.key, cmp.Or(v.config[d.key], d.String()))
	if err := firstError(j.checkDrivePrivileges(v.id, old), j.checkDrivePrivileges(v.id, d)); err != nil {
		return "", err
	}
	if d.key == "tpmstate0" && old.file() == d.file() && cmp.Or(old.values["version"], "v1.2") != cmp.Or(d.values["version"], "v1.2") {
		return "", fail("cannot change TPM state version after creation")
	}
	p := provisioning{job: j, vm: v}
	d, err := p.realise(d)
	if err != nil {
		p.made.discard(v.host)
		return "", err
	}
	if staged := parseDrive(d.key, v.pending[d.key]); staged.file() != d.file() {
		j.detach(v, staged)
	}
	if order := v.stagedBootOrder(); d.isCD() && len(order) > 0 && !slices.Contains(order, d.key) && u.values["boot"] == "" {
		v.pending["boot"] = printBootOrder(append(order, d.key))
	}
	return d.String(), nil
}

func (u *update) checkBoot(v *vm, value string) (string, error) {
	order := config{"boot": value}.bootOrder()
	if len(order) == 0 {
		return value, nil
	}
	for _, device := range order {
		if v.config[device]+v.pending[device]+u.values[device] == "" || slices.Contains(u.deletes, device) {
			return "", fail("invalid bootorder: device '%s' does not exist'", device)
		}
	}
	if v.config["bootdisk"] != "" {
		v.deletes["bootdisk"] = false
	}
	return printBootOrder(order), nil
}
