package permission

import "strings"

const modifyPermissions = "Permissions.Modify"

// The jobs of pve_ccm_token and pve_csi_token.
var (
	ReadACLs     = job("Always", "/access", "Sys.Audit")
	ReadUser     = job("Always", "/access/groups", "Sys.Audit|User.Modify")
	AllocateUser = job("Creating or destroying the user", "/access/realm/REALM", "Realm.AllocateUser")
	ChangeUser   = job("Any change to the user, its tokens or its paths", "/access/groups", "User.Modify")
	ChangeRole   = job("Creating, changing or destroying the role", "/access", "Sys.Modify")
	CheckPool    = job("Checking that the token sees the VMs of `pool`", "/pool/POOL", "Pool.Audit")
	FindAPIHost  = job("Choosing the default `url` with `sdn`", "/", "Sys.Audit")

	GrantOnPool    = job("Granting on `pool`"+asDelegate, "/pool/POOL", modifyPermissions+"|Pool.Allocate")
	GrantOnStorage = job("Granting on each of `storages`"+asDelegate, onStorage, modifyPermissions+"|Datastore.Allocate")
	GrantOnNode    = job("Granting the CSI driver a node's VM, also while creating that node"+asDelegate, "/pool/POOL` or `/vms", modifyPermissions+"|VM.Allocate")
	GrantWidely    = job("Granting without `pool` or `storages`, or for `replication`", "/`, `/vms`, `/storage` or `/nodes", modifyPermissions)
)

const asDelegate = ". Without `Permissions.Modify`, only by a holder of all the token's privileges there"

var tokenSection = Section{"`pve_ccm_token` and `pve_csi_token`", []Job{
	ReadACLs, ReadUser, AllocateUser, ChangeUser, ChangeRole, CheckPool, FindAPIHost, GrantOnPool, GrantOnStorage, GrantOnNode, GrantWidely,
}}

// Granting is what it takes to grant or revoke a role of those privileges on a path.
func Granting(path string, privileges []string) Need {
	var grant Job
	switch {
	case strings.HasPrefix(path, "/pool/"):
		grant = GrantOnPool
	case strings.HasPrefix(path, "/storage/"):
		grant = GrantOnStorage
	default:
		return GrantWidely.On(path)
	}
	return delegating(grant, path, privileges)
}

// GrantingOnNode is Granting for the VMs of a pool, whose ids may not be known yet, or for any VM.
func GrantingOnNode(pool string, privileges []string) Need {
	if pool == "" {
		return delegating(GrantOnNode, "/vms", privileges)
	}
	return delegating(GrantOnNode, "/pool/"+pool, privileges)
}

func delegating(grant Job, path string, privileges []string) Need {
	all := []string{grant.Privileges[0]}
	for _, privilege := range privileges {
		all = append(all, modifyPermissions+"|"+privilege)
	}
	grant.Privileges = all
	return grant.On(path)
}
