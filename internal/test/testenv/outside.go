package testenv

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"
)

// What people and add-ons do to VMs behind the provider's back.

// csiOwner is the VMID that the CSI driver names its volumes for.
const csiOwner = "9999"

// Volumes lists the volume ids on a storage, in order, as one host sees it.
func (a *API) Volumes(host, storage string) []string {
	a.t.Helper()
	var entries []struct{ VolID string }
	a.Get(&entries, fmt.Sprintf("/nodes/%s/storage/%s/content", host, storage))
	var ids []string
	for _, entry := range entries {
		ids = append(ids, entry.VolID)
	}
	slices.Sort(ids)
	return ids
}

// AttachCSIVolume allocates a volume on block storage and attaches it as the CSI driver does:
// to the lowest free slot from scsi1, without a digest. It returns the slot and the volume id.
func (a *API) AttachCSIVolume(vmID int, storage string) (slot, volume string) {
	a.t.Helper()
	vm := a.VM(vmID)
	must(a.t, a.Try(&volume, http.MethodPost, fmt.Sprintf("/nodes/%s/storage/%s/content", vm.Host, storage),
		"vmid="+csiOwner, "filename=vm-"+csiOwner+"-pvc-"+uuid.NewString(), "size=1G"))
	lun := 1
	for vm.Config["scsi"+strconv.Itoa(lun)] != "" {
		lun++
	}
	slot = "scsi" + strconv.Itoa(lun)
	a.Do(http.MethodPost, vm.Path()+"/config",
		fmt.Sprintf("%s=%s,backup=0,iothread=1,wwn=0x%x", slot, volume, fmt.Sprintf("PVC-ID%02d", lun)))
	return slot, volume
}

// Migrate moves a VM and its local disks, live if it runs.
func (a *API) Migrate(vmID int, host string) {
	a.t.Helper()
	vm := a.VM(vmID)
	params := []string{"target=" + host}
	if vm.Status == "running" {
		params = append(params, "online=1", "with-local-disks=1")
	}
	a.Do(http.MethodPost, vm.Path()+"/migrate", params...)
}

// Configure changes a VM's config.
func (a *API) Configure(vmID int, params ...string) {
	a.t.Helper()
	a.Do(http.MethodPost, a.VM(vmID).Path()+"/config", params...)
}

// Power runs start, stop, shutdown or reboot.
func (a *API) Power(vmID int, action string) {
	a.t.Helper()
	a.Do(http.MethodPost, a.VM(vmID).Path()+"/status/"+action)
}

// Clone makes a stopped VM that is not the provider's.
func (a *API) Clone(templateID, vmID int, name string, params ...string) VM {
	a.t.Helper()
	a.Do(http.MethodPost, a.VM(templateID).Path()+"/clone", append([]string{"newid=" + strconv.Itoa(vmID), "name=" + name}, params...)...)
	return a.VM(vmID)
}

// DeleteVM stops a VM and destroys it.
func (a *API) DeleteVM(vmID int) {
	a.t.Helper()
	vm := a.VM(vmID)
	if vm.Status == "running" {
		a.Power(vmID, "stop")
	}
	a.Do(http.MethodDelete, vm.Path(), "purge=1")
}
