package testenv

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// VM is a QEMU guest as its host reports it now. On a host that is down, Status is "unknown"
// and Config is nil.
type VM struct {
	ID                       int
	Name, Host, Pool, Status string
	Template                 bool
	// Config includes pending changes, as Proxmox's does.
	Config map[string]string
}

// Path is the VM's place in the API, such as /nodes/pve1/qemu/100.
func (vm VM) Path() string { return fmt.Sprintf("/nodes/%s/qemu/%d", vm.Host, vm.ID) }

// Option reads one option of a property string: Option("scsi0", "size"). The name "" gives the
// leading value that has no name, such as a disk's volume.
func (vm VM) Option(key, name string) string {
	for part := range strings.SplitSeq(vm.Config[key], ",") {
		if before, value, named := strings.Cut(part, "="); named && before == name {
			return value
		} else if !named && name == "" {
			return part
		}
	}
	return ""
}

// listed is the cluster's list of VMs. Only ID, Host and Pool are sure to be current.
func (a *API) listed() []VM {
	a.t.Helper()
	var entries []struct {
		VMID                   int
		Type, Name, Node, Pool string
		Template               Text
	}
	a.Get(&entries, "/cluster/resources", "type=vm")
	var vms []VM
	for _, e := range entries {
		if e.Type == "qemu" {
			vms = append(vms, VM{ID: e.VMID, Name: e.Name, Host: e.Node, Pool: e.Pool, Template: e.Template == "1"})
		}
	}
	slices.SortFunc(vms, func(a, b VM) int { return a.ID - b.ID })
	return vms
}

// refresh asks the VM's host, and reports whether the VM still exists.
func (a *API) refresh(vm *VM) bool {
	a.t.Helper()
	var config map[string]Text
	var current struct{ Status string }
	err := a.Try(&config, http.MethodGet, vm.Path()+"/config")
	if err == nil {
		err = a.Try(&current, http.MethodGet, vm.Path()+"/status/current")
	}
	switch {
	case err == nil:
	case strings.Contains(err.Error(), "does not exist"):
		return false
	case strings.Contains(err.Error(), ": 595 "):
		vm.Status = "unknown"
		return true
	default:
		a.t.Fatal(err)
	}
	vm.Config = map[string]string{}
	for key, value := range config {
		vm.Config[key] = string(value)
	}
	vm.Name, vm.Template, vm.Status = vm.Config["name"], config["template"] == "1", current.Status
	return true
}

// VMs lists every VM that is not a template, by id.
func (a *API) VMs() []VM {
	a.t.Helper()
	var vms []VM
	for _, vm := range a.listed() {
		if !vm.Template && a.refresh(&vm) && !vm.Template {
			vms = append(vms, vm)
		}
	}
	return vms
}

// VMNames lists the names of VMs in order.
func (a *API) VMNames() []string {
	a.t.Helper()
	var names []string
	for _, vm := range a.VMs() {
		names = append(names, vm.Name)
	}
	slices.Sort(names)
	return names
}

// FindVM looks for a VM or template.
func (a *API) FindVM(id int) (VM, bool) {
	a.t.Helper()
	for _, vm := range a.listed() {
		if vm.ID == id && a.refresh(&vm) {
			return vm, true
		}
	}
	return VM{}, false
}

// VM returns a VM or template that must exist.
func (a *API) VM(id int) VM {
	a.t.Helper()
	vm, found := a.FindVM(id)
	if !found {
		a.t.Fatalf("there is no VM %d", id)
	}
	return vm
}

// VMNamed returns the only VM of that name.
func (a *API) VMNamed(name string) VM {
	a.t.Helper()
	vms := slices.DeleteFunc(a.VMs(), func(vm VM) bool { return vm.Name != name })
	if len(vms) != 1 {
		a.t.Fatalf("%d VMs are named %s, among %v", len(vms), name, a.VMNames())
	}
	return vms[0]
}
