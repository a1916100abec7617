package pvesim

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
)

// optionPrivileges gives the privileges, any one of which may set a key or a family of keys. A key
// that is neither here nor checked by its value is root's alone.
var optionPrivileges = func() map[string][]string {
	table := map[string][]string{}
	for privileges, keys := range map[string]string{
		"VM.Config.CPU":    "cores cpu cpulimit cpuunits numa smp sockets vcpus",
		"VM.Config.Memory": "memory balloon shares allow-ksm",
		"VM.Config.HWType": "acpi hotplug kvm machine scsihw smbios tablet vga watchdog audio rng",
		"VM.Config.Options": "agent autostart bios description keyboard localtime migrate_downtime migrate_speed " +
			"name onboot ostype protection reboot startdate startup tdf template",
		"VM.PowerMgmt":                          "freeze",
		"VM.Config.Disk":                        "boot bootdisk vmstatestorage",
		"VM.Config.Network":                     "net",
		"VM.Config.Cloudinit VM.Config.Network": "cicustom cipassword citype ciuser ciupgrade nameserver searchdomain sshkeys ipconfig",
	} {
		for key := range strings.FieldsSeq(keys) {
			table[key] = strings.Fields(privileges)
		}
	}
	return table
}()

var checkedByValue = []string{"unused", "serial", "usb", "hostpci", "virtiofs", "tags"}

func (j *job) checkOptionKeys(vmid int, pool string, keys []string) error {
	for _, key := range keys {
		if j.user == acl.Root || isDrive(key) || slices.Contains(checkedByValue, family(key)) {
			continue
		}
		privileges := optionPrivileges[family(key)]
		if privileges == nil {
			return fail("only root can set '%s' config", key)
		}
		if err := j.requireOnVM(vmid, pool, privileges...); err != nil {
			return err
		}
		if err := j.require("/", "Sys.Modify"); err != nil && key == "startup" {
			return err
		}
	}
	return nil
}

// checkDevice keeps the host's own hardware for root, unless it is reached through a mapping.
func (j *job) checkDevice(vmid int, pool, key, value string) error {
	kind := family(key)
	if j.user == acl.Root || value == "" || !slices.Contains([]string{"serial", "hostpci", "usb"}, kind) {
		return nil
	}
	hardware := j.requireOnVM(vmid, pool, "VM.Config.HWType")
	switch device := pciFormat.Parse(value); {
	case value == "socket" || device["host"] == "spice":
		return hardware
	case kind == "serial":
		return fail("only root can modify '%s' config for real devices", key)
	case kind == "usb" && device["mapping"] == "":
		return fail("only root can set '%s' config for real devices", key)
	case device["host"] != "":
		return fail("only root can set '%s' config for non-mapped devices", key)
	case device["mapping"] == "":
		return fail("either 'host' or 'mapping' must be set.")
	default:
		return firstError(j.require("/mapping/"+strings.TrimPrefix(kind, "host")+"/"+device["mapping"], "Mapping.Use"), hardware)
	}
}

// checkCPUModel guards the change to a custom model.
func (j *job) checkCPUModel(old, value string) error {
	kind := cpuFormat.Parse(value)["cputype"]
	switch model, custom := strings.CutPrefix(kind, "custom-"); {
	case !custom || kind == cpuFormat.Parse(old)["cputype"]:
		return nil
	case j.release < 9:
		return j.require("/nodes", "Sys.Audit")
	default:
		return j.require("/mapping/cpu/"+model, "Mapping.Use")
	}
}

func (j *job) checkDrivePrivileges(vmid int, d drive) error {
	switch path := vmACLPath(vmid); {
	case d.isCloudInit():
		return firstError(j.require(path, "VM.Config.Cloudinit"), j.require(path, "VM.Config.CDROM"))
	case d.isCD():
		return j.require(path, "VM.Config.CDROM")
	default:
		return j.require(path, "VM.Config.Disk")
	}
}

func (j *job) checkBridges(c config) error {
	for _, key := range c.keys("net") {
		nic := netFormat.Parse(c[key])
		path := j.usedBridgeACLPath(nic["bridge"])
		if nic["tag"] != "" {
			path += "/" + nic["tag"]
		}
		if err := j.require(path, "SDN.Use"); err != nil && nic["bridge"] != "" {
			return err
		}
	}
	return nil
}

// checkStorageAccess covers the volumes that the values would allocate, attach or import.
func (j *job) checkStorageAccess(vmid int, values config) error {
	for _, d := range values.drives() {
		if err := firstError(j.checkDriveTarget(vmid, d), j.checkImportSource(vmid, d)); err != nil {
			return err
		}
	}
	for _, key := range values.keys("unused") {
		if err := j.checkVolumeAccess(vmid, parseDrive(key, values[key]).file()); err != nil {
			return err
		}
	}
	return j.checkStateStorage(values)
}

func (j *job) checkStateStorage(values config) error {
	if id := values["vmstatestorage"]; id != "" {
		return j.require("/storage/"+id, "Datastore.AllocateSpace")
	}
	return nil
}

func (j *job) checkDriveTarget(vmid int, d drive) error {
	id, name, _ := strings.Cut(d.file(), ":")
	switch {
	case d.file() == "none" || name == "cloudinit":
		return nil
	case d.file() == "cdrom":
		return j.require("/", "Sys.Console")
	case !d.isCD() && newDisk.MatchString(d.file()):
		st, err := j.findStorage(id)
		if err = firstError(j.require("/storage/"+id, "Datastore.AllocateSpace"), err); err != nil {
			return err
		}
		return st.checkHoldsImages()
	}
	if err := j.checkVolumeAccess(vmid, d.file()); err != nil {
		return err
	}
	if ref, err := j.volumeRef(d.file()); err == nil && ref.content != "images" && ref.content != "iso" {
		return badParam(d.key, "content type needs to be 'images' or 'iso'")
	}
	return nil
}

func (j *job) checkImportSource(vmid int, d drive) error {
	source := d.values["import-from"]
	switch ref, err := j.volumeRef(source); {
	case source == "":
		return nil
	case err == nil && ref.content == "images":
		return j.require(vmACLPath(ref.owner), "VM.Clone")
	case err == nil && ref.content != "import":
		return badParam(d.key, "%s has wrong type '%s' - needs to be 'images' or 'import'", source, ref.content)
	}
	return j.checkVolumeAccess(vmid, source)
}

// checkVolumeAccess decides who may use a volume. vmid is the VM that would use it, or 0.
func (j *job) checkVolumeAccess(vmid int, volid string) error {
	if strings.HasPrefix(volid, "/") {
		if j.user != acl.Root {
			return fail("Only root can pass arbitrary filesystem paths. at /usr/share/perl5/PVE/Storage.pm line 651.")
		}
		return nil
	}
	ref, err := j.volumeRef(volid)
	if err != nil {
		return err
	}
	switch path := "/storage/" + ref.id; {
	case j.may(path, "Datastore.Allocate"), ref.content == "images" && ref.owner == vmid:
		return nil
	case ref.content == "images":
		return firstError(j.require(path, "Datastore.Audit"), j.require(vmACLPath(ref.owner), "VM.Config.Disk"))
	case ref.content != "snippets":
		return j.require(path, "Datastore.AllocateSpace", "Datastore.Audit")
	}
	return fail("missing privileges to access %s", volid)
}
