package permission

import (
	"strconv"
	"strings"
)

var (
	replicateVM    = job("Making replication jobs, on Proxmox 9", "/vms", "VM.Replicate")
	replicateVMOn8 = job("The same on Proxmox 8", "/storage", "Datastore.Allocate")
)

// ToReplicate returns what making replication jobs takes on a version of Proxmox, for VMs that exist and perhaps
// for new ones.
func ToReplicate(version string, ids []int, newVMs bool) (needs []Need) {
	if strings.HasPrefix(version, "8.") {
		return []Need{replicateVMOn8.Here()}
	}
	for _, id := range ids {
		needs = append(needs, replicateVM.On("/vms/"+strconv.Itoa(id)))
	}
	if newVMs {
		needs = append(needs, replicateVM.On("/vms/*"))
	}
	return needs
}
