package layout

import (
	"reflect"
	"slices"

	"terraform-provider-pve/internal/base/input"
)

// The structs in this file hold the attributes of pve_k8s_node_vm that the module takes under the same
// names. A new field is decoded, merged into each node and validated by that resource with no other code.

// NodeVM is what a pool sets for its nodes, and node_overrides may set for one.
type NodeVM struct {
	Cores      Number `hcl:"cores" aka:"cpu cpus vcpu vcpus cpu_cores"`
	MemoryMiB  Number `hcl:"memory_mib" aka:"ram mem"`
	DiskGiB    Size   `hcl:"disk_gib"`
	Storage    Text   `hcl:"storage" aka:"datastore datastore_id"`
	Hosts      Names  `hcl:"hosts" aka:"target_node target_nodes node_name"`
	Protection Flag   `hcl:"protection" aka:"protected"`
}

// PoolVM adds what is the same on all nodes of a pool.
type PoolVM struct {
	NodeVM
	CPUType     Text  `hcl:"cpu_type"`
	StartOnBoot Flag  `hcl:"start_on_boot" aka:"onboot on_boot"`
	PCIMappings Texts `hcl:"pci_mappings" aka:"hostpci" example:"gpu,mdev=nvidia-63"`
	USBMappings Texts `hcl:"usb_mappings" aka:"usb"`
	// Tags are added to the cluster's.
	Tags Names `hcl:"tags"`
}

// WorkerVM is what only a pool of workers sets.
type WorkerVM struct {
	DataDisks input.Value[map[string]DataDisk] `hcl:"data_disks" aka:"disks extra_disks"`
}

type DataDisk struct {
	SizeGiB   Size `hcl:"size_gib,required"`
	Storage   Text `hcl:"storage" aka:"datastore datastore_id"`
	MountPath Text `hcl:"mount_path" aka:"path mount mountpoint mount_point"`
	FSType    Text `hcl:"fstype" aka:"filesystem fs_type format"`
}

// VM is all of them.
type VM struct {
	PoolVM
	WorkerVM
}

// defaultVM has the defaults that are the module's own. Any other is the resource's.
func (b *builder) defaultVM() (vm VM) {
	vm.Cores, vm.MemoryMiB, vm.DiskGiB = input.Of(2), input.Of(4096), input.Of(32.0)
	vm.Storage, vm.Hosts = b.in.Storage, b.hosts()
	vm.Protection, vm.StartOnBoot, vm.Tags = b.in.Protection, b.in.StartOnBoot, b.in.Tags
	return vm
}

// vmFields are the places of VM's attributes.
var vmFields = slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[VM]()), func(f reflect.StructField) bool { return f.Anonymous })

// or takes each attribute that is unset from the other VM.
func (vm VM) or(other VM) VM {
	own, others := reflect.ValueOf(&vm).Elem(), reflect.ValueOf(other)
	for _, f := range vmFields {
		if field := own.FieldByIndex(f.Index); field.IsZero() {
			field.Set(others.FieldByIndex(f.Index))
		}
	}
	return vm
}
