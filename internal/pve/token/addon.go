package token

import "slices"

// Addon is one of the two programs that call Proxmox from inside Kubernetes.
type Addon string

// The cloud controller manager and the CSI driver.
const (
	CCM Addon = "ccm"
	CSI Addon = "csi"
)

// Scope is what an add-on is to reach. An empty Pool is every VM, and no Storages every storage.
type Scope struct {
	Addon       Addon
	Pool        string
	Storages    []string
	Replication bool
	Extra       []string
}

// Privileges returns the add-on's role, in order, given the privileges that the release offers.
func (s Scope) Privileges(offered []string) []string {
	wanted, ifOffered := []string{"VM.Audit", "Sys.Audit"}, "VM.GuestAgent.Audit"
	if s.Addon == CSI {
		wanted, ifOffered = []string{"VM.Audit", "VM.Config.Disk", "Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.Audit"}, ""
	}
	if s.Replication {
		wanted, ifOffered = append(wanted, "Sys.Audit", "VM.Allocate", "VM.Clone", "VM.Migrate", "VM.PowerMgmt",
			"VM.Config.CPU", "VM.Config.HWType", "VM.Config.Memory", "VM.Config.Options"), replicate
	}
	if slices.Contains(offered, ifOffered) {
		wanted = append(wanted, ifOffered)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(wanted, s.Extra...))))
}

// Before Proxmox 9 had this privilege, replication jobs took Datastore.Allocate on /storage.
const replicate = "VM.Replicate"

// Paths returns where the role is granted, in order.
func (s Scope) Paths(offered []string) []string {
	if s.Pool == "" && len(s.Storages) == 0 {
		return []string{"/"}
	}
	var paths []string
	if s.Pool != "" {
		paths = append(paths, "/pool/"+s.Pool)
	}
	// Each replicated volume belongs to a VM of its own, outside any pool.
	if s.Pool == "" || s.Replication {
		paths = append(paths, "/vms")
	}
	if s.Replication {
		paths = append(paths, "/nodes")
	}
	if s.Addon == CSI && len(s.Storages) == 0 || s.Replication && !slices.Contains(offered, replicate) {
		paths = append(paths, "/storage")
	}
	for _, storage := range s.Storages {
		paths = append(paths, "/storage/"+storage)
	}
	slices.Sort(paths)
	return paths
}
