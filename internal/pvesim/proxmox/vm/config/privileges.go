package config

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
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

func CheckOptionKeys(j *task.Job, vmid int, pool string, keys []string) error {
	for _, key := range keys {
		if j.User == acl.Root || qemuconf.IsDrive(key) || slices.Contains(checkedByValue, qemuconf.Family(key)) {
			continue
		}
		privileges := optionPrivileges[qemuconf.Family(key)]
		if privileges == nil {
			return reply.Fail("only root can set '%s' config", key)
		}
		if err := j.RequireOnVM(vmid, pool, privileges...); err != nil {
			return err
		}
		if err := j.Require("/", "Sys.Modify"); err != nil && key == "startup" {
			return err
		}
	}
	return nil
}

// CheckDevice keeps the host's own hardware for root, unless it is reached through a mapping.
func CheckDevice(j *task.Job, vmid int, pool, key, value string) error {
	kind := qemuconf.Family(key)
	if kind == "virtiofs" && value != "" {
		return reply.FirstError(j.RequireOnVM(vmid, pool, "VM.Config.Disk"), CheckMappingAccess(j, qemuconf.Config{key: value}))
	}
	if j.User == acl.Root || value == "" || !slices.Contains([]string{"serial", "hostpci", "usb"}, kind) {
		return nil
	}
	hardware := j.RequireOnVM(vmid, pool, "VM.Config.HWType")
	switch device := qemuconf.PCIFormat.Parse(value); {
	case value == "socket" || device["host"] == "spice":
		return hardware
	case kind == "serial":
		return reply.Fail("only root can modify '%s' config for real devices", key)
	case kind == "usb" && device["mapping"] == "":
		return reply.Fail("only root can set '%s' config for real devices", key)
	case device["host"] != "":
		return reply.Fail("only root can set '%s' config for non-mapped devices", key)
	case device["mapping"] == "":
		return reply.Fail("either 'host' or 'mapping' must be set.")
	default:
		return reply.FirstError(j.Require("/mapping/"+strings.TrimPrefix(kind, "host")+"/"+device["mapping"], "Mapping.Use"), hardware)
	}
}

// CheckMappingAccess guards the devices that a clone would get.
func CheckMappingAccess(j *task.Job, c qemuconf.Config) (err error) {
	if j.User == acl.Root {
		return nil
	}
	for _, key := range c.Keys("hostpci", "usb", "virtiofs") {
		switch kind, id := c.Mapping(key); {
		case id != "":
			err = reply.FirstError(err, j.Require("/mapping/"+kind+"/"+id, "Mapping.Use"))
		case kind == "pci":
			err = reply.FirstError(err, reply.Fail("only root can set '%s' config for non-mapped devices", key))
		case slices.Contains(c.LocalDevices(), key):
			err = reply.FirstError(err, reply.Fail("only root can set '%s' config for real devices", key))
		}
	}
	if c.UsesHardwareRNG() {
		err = reply.FirstError(err, j.Require("/mapping/hwrng", "Mapping.Use"))
	}
	return err
}

// CheckCPUModel guards the change to a custom model.
func CheckCPUModel(j *task.Job, old, value string) error {
	kind := qemuconf.CPUFormat.Parse(value)["cputype"]
	switch model, custom := strings.CutPrefix(kind, "custom-"); {
	case !custom || kind == qemuconf.CPUFormat.Parse(old)["cputype"]:
		return nil
	case j.Release < 9:
		return j.Require("/nodes", "Sys.Audit")
	default:
		return j.Require("/mapping/cpu/"+model, "Mapping.Use")
	}
}

func checkDrivePrivileges(j *task.Job, vmid int, d qemuconf.Drive) error {
	switch path := acl.VMPath(vmid); {
	case d.IsCloudInit():
		return reply.FirstError(j.Require(path, "VM.Config.Cloudinit"), j.Require(path, "VM.Config.CDROM"))
	case d.IsCD():
		return j.Require(path, "VM.Config.CDROM")
	default:
		return j.Require(path, "VM.Config.Disk")
	}
}

func (s *Service) CheckBridges(j *task.Job, c qemuconf.Config) error {
	for _, key := range c.Keys("net") {
		nic := qemuconf.NetFormat.Parse(c[key])
		path := s.SDN.BridgeACLPath(nic["bridge"])
		if nic["tag"] != "" {
			path += "/" + nic["tag"]
		}
		if err := j.Require(path, "SDN.Use"); err != nil && nic["bridge"] != "" {
			return err
		}
	}
	return nil
}

// CheckStorageAccess covers the volumes that the values would allocate, attach or import.
func (s *Service) CheckStorageAccess(j *task.Job, vmid int, values qemuconf.Config) error {
	for _, d := range values.Drives() {
		if err := reply.FirstError(s.checkDriveTarget(j, vmid, d), s.checkImportSource(j, vmid, d)); err != nil {
			return err
		}
	}
	for _, d := range values.DrivesOf("unused") {
		if err := s.Storages.CheckVolumeAccess(j, vmid, d.File()); err != nil {
			return err
		}
	}
	return CheckStateStorage(j, values)
}

func CheckStateStorage(j *task.Job, values qemuconf.Config) error {
	if id := values["vmstatestorage"]; id != "" {
		return j.Require("/storage/"+id, "Datastore.AllocateSpace")
	}
	return nil
}

func (s *Service) checkDriveTarget(j *task.Job, vmid int, d qemuconf.Drive) error {
	id, name, _ := strings.Cut(d.File(), ":")
	switch {
	case d.File() == "none" || name == "cloudinit":
		return nil
	case d.File() == "cdrom":
		return j.Require("/", "Sys.Console")
	case !d.IsCD() && qemuconf.NewDiskPattern.MatchString(d.File()):
		st, err := s.Storages.Find(id)
		if err = reply.FirstError(j.Require("/storage/"+id, "Datastore.AllocateSpace"), err); err != nil {
			return err
		}
		return st.CheckHoldsImages()
	}
	if err := s.Storages.CheckVolumeAccess(j, vmid, d.File()); err != nil {
		return err
	}
	if ref, err := s.Storages.ParseVolume(d.File()); err == nil && ref.Content != "images" && ref.Content != "iso" {
		return reply.BadParam(d.Key, "content type needs to be 'images' or 'iso'")
	}
	return nil
}

func (s *Service) checkImportSource(j *task.Job, vmid int, d qemuconf.Drive) error {
	source := d.Values["import-from"]
	switch ref, err := s.Storages.ParseVolume(source); {
	case source == "":
		return nil
	case err == nil && ref.Content == "images":
		return j.Require(acl.VMPath(ref.Owner), "VM.Clone")
	case err == nil && ref.Content != "import":
		return reply.BadParam(d.Key, "%s has wrong type '%s' - needs to be 'images' or 'import'", source, ref.Content)
	}
	return s.Storages.CheckVolumeAccess(j, vmid, source)
}
