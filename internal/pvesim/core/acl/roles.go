package acl

import (
	"maps"
	"slices"
	"strings"
)

// BuiltinRoles returns the roles that a release defines. The result must not be changed.
func BuiltinRoles(release int) map[string][]string {
	if release >= 9 {
		return roles9
	}
	return roles8
}

var (
	roles8 = builtinRoles("", "", "VM.Monitor")
	roles9 = builtinRoles("VM.GuestAgent.Audit",
		"VM.GuestAgent.FileRead VM.GuestAgent.FileSystemMgmt VM.GuestAgent.FileWrite",
		"VM.GuestAgent.Unrestricted VM.Replicate")
)

// builtinRoles takes the VM privileges in which releases differ, by the least role that holds them.
func builtinRoles(vmAudit, vmUser, vmAdmin string) map[string][]string {
	roles := map[string][]string{"NoAccess": nil}
	define := func(name, privileges string, includes ...string) {
		all := strings.Fields(privileges)
		for _, other := range includes {
			all = append(all, roles[other]...)
		}
		slices.Sort(all)
		roles[name] = slices.Compact(all)
	}
	define("PVEAuditor", "Datastore.Audit Mapping.Audit Pool.Audit SDN.Audit Sys.Audit VM.Audit "+vmAudit)
	define("PVETemplateUser", "VM.Audit VM.Clone")
	define("PVEVMUser", "VM.Audit VM.Backup VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.PowerMgmt "+vmAudit+" "+vmUser)
	define("PVEVMAdmin", "VM.Allocate VM.Clone VM.Config.CPU VM.Config.Disk VM.Config.HWType VM.Config.Memory "+
		"VM.Config.Network VM.Config.Options VM.Migrate VM.Snapshot VM.Snapshot.Rollback "+vmAdmin, "PVEVMUser")
	define("PVEDatastoreUser", "Datastore.AllocateSpace Datastore.Audit")
	define("PVEDatastoreAdmin", "Datastore.Allocate Datastore.AllocateTemplate", "PVEDatastoreUser")
	define("PVEMappingUser", "Mapping.Audit Mapping.Use")
	define("PVEPoolUser", "Pool.Audit")
	define("PVEPoolAdmin", "Pool.Allocate Pool.Audit")
	define("PVESDNUser", "SDN.Audit SDN.Use")
	define("PVESDNAdmin", "SDN.Allocate", "PVESDNUser")
	define("PVESysAdmin", "Sys.Audit Sys.Console Sys.Syslog")
	define("PVEUserAdmin", "Group.Allocate Realm.AllocateUser User.Modify")
	define("PVEAdmin", "", slices.Collect(maps.Keys(roles))...)
	define("PVEMappingAdmin", "Mapping.Modify", "PVEMappingUser")
	define("Administrator", "Mapping.Modify Permissions.Modify Realm.Allocate Sys.AccessNetwork Sys.Incoming Sys.Modify Sys.PowerMgmt", "PVEAdmin")
	return roles
}

// IsPrivilege reports whether the release knows the privilege.
func IsPrivilege(release int, name string) bool {
	return slices.Contains(BuiltinRoles(release)["Administrator"], name)
}
