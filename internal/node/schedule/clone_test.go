package schedule

import (
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
)

func TestACloneGetsAsCloseToItsHostAsProxmoxAllows(t *testing.T) {
	t.Parallel()
	listing := &proxmox.Listing{Storages: []proxmox.Storage{{Name: "far", Host: "b", Type: "lvmthin", Available: true}}}
	for _, host := range []string{"a", "b"} {
		listing.Storages = append(listing.Storages,
			proxmox.Storage{Name: "thin", Host: host, Type: "lvmthin", Available: true},
			proxmox.Storage{Name: "ceph", Host: host, Type: "rbd", Shared: true, Available: true},
			proxmox.Storage{Name: "nfs", Host: host, Type: "nfs", Shared: true, Available: true})
	}
	// The template is on host a.
	for name, c := range map[string]struct {
		from, host, storage string
		linked              bool
		want                proxmox.Clone
	}{
		"the template's own host":               {"thin", "a", "", false, proxmox.Clone{}},
		"local storage needs a migration":       {"thin", "b", "", false, proxmox.Clone{}},
		"shared storage is cloned across":       {"ceph", "b", "", false, proxmox.Clone{Host: "b"}},
		"also as a linked clone":                {"ceph", "b", "ceph", true, proxmox.Clone{Host: "b", Linked: true}},
		"but not onto local storage":            {"ceph", "b", "thin", false, proxmox.Clone{Storage: "thin"}},
		"nor from it":                           {"thin", "b", "ceph", false, proxmox.Clone{Storage: "ceph"}},
		"a file storage gets qcow2":             {"ceph", "b", "nfs", false, proxmox.Clone{Host: "b", Storage: "nfs", Format: "qcow2"}},
		"a storage that only the target has":    {"ceph", "b", "far", false, proxmox.Clone{Host: "b"}},
		"a host without the template's storage": {"ceph", "c", "", false, proxmox.Clone{}},
	} {
		desired := spec.Node{LinkedClone: c.linked, Settings: spec.Settings{Layout: spec.Layout{Storage: c.storage}}}
		candidate := Candidate{Listing: listing, Host: proxmox.Host{Name: c.host}, Template: inventory.Template{
			VM: proxmox.VM{Host: "a", ID: 9000}, Settings: proxmox.Settings{"scsi0": c.from + ":base-9000-disk-0"},
		}}
		candidate.Storage.Name = candidate.BootStorageName(desired)
		if got := candidate.CloneRequest(desired); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
