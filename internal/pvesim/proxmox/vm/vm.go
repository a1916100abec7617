// Package vm holds the guests. Each package below it has one thing that can be done to a VM, with its API calls.
package vm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/world"
)

// VM is a QEMU guest, or with container set an LXC one.
type VM struct {
	ID             int
	Host           *cluster.Host
	Container      bool
	Config         qemuconf.Config
	Pending        qemuconf.Config // values that wait for a cold start
	PendingDeletes map[string]bool // keys that wait to be deleted, and whether their disks go too
	Snapshots      map[string]qemuconf.Config
	Process        *Process // nil while stopped
}

func (v *VM) CheckLock(skip bool) error {
	if lock := v.Config["lock"]; lock != "" && !skip {
		return reply.Fail("VM is locked (%s)", lock)
	}
	return nil
}

// Suspended is the one lock that stops neither a start nor a destroy.
func (v *VM) Suspended() bool { return v.Config["lock"] == "suspended" }

func (v *VM) CheckProtection(format string, args ...any) error {
	if v.Config.Flag("protection") {
		return reply.Fail("%s - protection mode enabled", fmt.Sprintf(format, args...))
	}
	return nil
}

func (v *VM) Digest() string { return conf.Digest(v.Config, v.Pending, v.PendingDeletes, v.Snapshots) }

func (v *VM) CheckDigest(given string) error {
	if given != "" && given != v.Digest() {
		return reply.Fail("checksum mismatch (file change by other user?)")
	}
	return nil
}

// NormalizeNIC prints a NIC as it is stored, with a new MAC when it has none or must lose its own.
func NormalizeNIC(s *cluster.Cluster, text string, newMAC bool) string {
	nic := qemuconf.NetFormat.Parse(text)
	if newMAC || nic["macaddr"] == "" {
		nic["macaddr"] = s.RandomMAC()
	}
	nic["model"] += "=" + nic["macaddr"]
	delete(nic, "macaddr")
	return qemuconf.NetFormat.Print(nic)
}

// Process is a VM's process, from a cold start to its stop.
type Process struct {
	PID            int
	Started        time.Time
	Devices        []string // PCI addresses
	Paused, Booted bool
	Frozen         bool // its file systems
	Announced      bool // to the Observer, which starts its kubelet
	Bootstrap      world.BootstrapBehaviour
	Guest          guest.VM
	OS             *storage.InstalledOS // nil when there is no disk to boot
	Machine        guest.Machine        // nil unless the guest is real
}

func SID(id int) string { return "vm:" + strconv.Itoa(id) }

func (v *VM) SID() string {
	if v.Container {
		return "ct:" + strconv.Itoa(v.ID)
	}
	return SID(v.ID)
}

func (v *VM) Drive(key string) (qemuconf.Drive, error) {
	if v.Config[key] == "" {
		return qemuconf.Drive{}, reply.Fail("disk '%s' does not exist", key)
	}
	return qemuconf.ParseDrive(key, v.Config[key]), nil
}

func (v *VM) AddUnused(volid string) {
	for n := 0; ; n++ {
		if key := fmt.Sprintf("unused%d", n); v.Config[key] == "" || v.Config[key] == volid {
			v.Config[key] = volid
			return
		}
	}
}

// ForgetReattached forgets unused volumes that are attached again.
func (v *VM) ForgetReattached() {
	for _, d := range append(v.Config.Drives(), v.Pending.Drives()...) {
		maps.DeleteFunc(v.Config, func(key, value string) bool { return qemuconf.Family(key) == "unused" && value == d.File() })
	}
}

func (v *VM) Snapshot(name string) (qemuconf.Config, error) {
	if snap := v.Snapshots[name]; snap != nil {
		return snap, nil
	}
	return nil, reply.Fail("snapshot '%s' does not exist", name)
}

func (v *VM) SnapshotUses(volid string) bool {
	return slices.ContainsFunc(conf.SortedKeys(v.Snapshots), func(name string) bool { return v.Snapshots[name].Attaches(volid) })
}

// SavedStates lists the volumes that hold the memory of snapshots.
func (v *VM) SavedStates() (drives []qemuconf.Drive) {
	for _, name := range conf.SortedKeys(v.Snapshots) {
		if volid := v.Snapshots[name]["vmstate"]; volid != "" {
			drives = append(drives, qemuconf.ParseDrive("vmstate", volid))
		}
	}
	return drives
}

func (v *VM) UsedMemory() int64 {
	return int64(reply.Bit(v.Process != nil)) * int64(v.Config.MemoryMiB()) * conf.MiB / 4
}

const ShutdownTimeout = 60

func (v *VM) ShowSnapshot(name string) (reply.Object, error) {
	snap, err := v.Snapshot(name)
	o := reply.Object{}
	for key, value := range snap {
		if o[key] = qemuconf.DisplayValue(key, value); key == "snaptime" {
			o[key] = conf.Atoi(value)
		}
	}
	return o, err
}
