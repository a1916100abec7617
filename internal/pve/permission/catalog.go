// Package permission knows which Proxmox privileges each change needs, and checks them before it is made.
//
// catalog.go lists each resource's jobs. A Checker (check.go) compares them with what the credentials
// hold, and gives the pveum commands that grant the rest (explain.go). report.go gathers those of a whole plan.
package permission

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Job is one thing that a resource does, and what it takes. The check and the guide's table both
// come from the jobs, so they cannot disagree.
type Job struct {
	// When says for the guide, and for an error, in which case it is needed: "Cloning".
	When string
	// Path is for the guide, with placeholders in capitals: /storage/STORAGE.
	Path string
	// Privileges are all needed. Within one, "A|B" is satisfied by either.
	Privileges []string
	// Optional says what is lost without it. Most such jobs are only in the guide. One that is checked never stops a plan.
	Optional string
}

// Need is a job on a real path.
type Need struct {
	Job
	// paths are alternatives. The first is where a missing privilege is to be granted.
	paths []string
	// bridge takes the place of paths until its zone is found. A VLAN follows after a slash.
	bridge string
}

// On puts the job on a path, or on any one of several. A last segment of * stands for a child
// that does not exist yet, such as the id of a new VM.
func (j Job) On(paths ...string) Need { return Need{Job: j, paths: paths} }

// Here is On for a job whose Path has no placeholder.
func (j Job) Here() Need { return j.On(j.Path) }

// Section is the jobs of one or more resources.
type Section struct {
	Title string
	Jobs  []Job
}

// Table renders a section for the guide.
func (s Section) Table() string {
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n| When | Path | Privileges |\n|---|---|---|\n", s.Title)
	for _, job := range s.Jobs {
		privileges := slices.Clone(job.Privileges)
		for i, privilege := range privileges {
			privileges[i] = "`" + strings.ReplaceAll(privilege, "|", "` or `") + "`"
		}
		when := job.When
		if job.Optional != "" {
			when += ". Optional: " + job.Optional
		}
		fmt.Fprintf(&b, "| %s | `%s` | %s |\n", when, job.Path, strings.Join(privileges, ", "))
	}
	return b.String()
}

// VMPaths returns the paths through which a VM may be governed. The id is 0 for one that is yet to be made.
func VMPaths(pool string, id int) []string {
	own := "/vms/*"
	if id != 0 {
		own = "/vms/" + strconv.Itoa(id)
	}
	if pool == "" {
		return []string{own}
	}
	return []string{"/pool/" + pool, own}
}

// Within reports whether another job's privileges include all of this one's.
func (j Job) Within(other Job) bool {
	return !slices.ContainsFunc(j.Privileges, func(privilege string) bool { return !slices.Contains(other.Privileges, privilege) })
}

// Catalog is every resource's jobs, in the guide's order.
func Catalog() []Section {
	return []Section{providerSection, poolSection, templateSection, nodeSection, snapshotSection, tokenSection, cephSection, haSection, sdnSection}
}

// A pool's privileges reach its VMs, so either path will do.
const (
	onVM      = "/pool/POOL` or `/vms"
	onStorage = "/storage/STORAGE"
)

func job(when, path string, privileges ...string) Job {
	return Job{When: when, Path: path, Privileges: privileges}
}

// ReadRegion is the provider's own job.
var ReadRegion = job("`region` is not set", "/", "Sys.Audit")

var providerSection = Section{"The provider and the data sources", []Job{
	ReadRegion,
	{When: "Seeing hosts' sizes and DNS servers", Path: "/nodes", Privileges: []string{"Sys.Audit"}, Optional: "placement then knows no limit"},
	{When: "Counting other guests' memory", Path: "/vms", Privileges: []string{"VM.Audit"}, Optional: "placement then counts only what it sees"},
}}

// The jobs of pve_pool.
var (
	ReadPool   = job("Always", "/pool/POOL", "Pool.Audit")
	ChangePool = job("Creating, changing or destroying it", "/pool/POOL", "Pool.Allocate")
)

var poolSection = Section{"`pve_pool`", []Job{ReadPool, ChangePool}}

// The jobs of pve_k8s_template.
var (
	BuildTemplate = job("Building a template", onVM, "VM.Audit", "VM.Allocate", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Cloudinit",
		"VM.Config.Disk", "VM.Config.HWType", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options")
	StoreTemplate   = job("Making its disk", onStorage, "Datastore.Audit", "Datastore.AllocateSpace")
	StoreImage      = job("Fetching the image", "/storage/IMAGE_STORAGE", "Datastore.Audit", "Datastore.AllocateTemplate")
	DownloadImage   = job("Proxmox downloads the image. `Sys.Modify` counts only on `/`, with `Sys.Audit`. `image.download = \"provider\"` does without", "/nodes/HOST", "Sys.AccessNetwork|Sys.Modify")
	BridgeTemplate  = job("Attaching its NIC", "/sdn/zones/localnetwork/BRIDGE", "SDN.Use")
	CopyTemplate    = job("Copying it to another host or storage", onVM, "VM.Clone", "VM.Migrate")
	PrepareTemplate = job("Preparing it", onVM, "VM.PowerMgmt", AgentAccess)
	MarkTemplate    = job("Renaming or renewing it", onVM, "VM.Config.Options")
	AttachTemplate  = job("Changing its bridge or VLAN", onVM, "VM.Config.Network")
	MoveTemplate    = job("Moving it to another pool", "/pool/POOL", "Pool.Allocate")
	DestroyTemplate = job("Renewing or destroying it", onVM, "VM.Allocate")
)

var templateSection = Section{"`pve_k8s_template`", []Job{
	ReadVM, BuildTemplate, StoreTemplate, StoreImage, DownloadImage, BridgeTemplate, FindZone, CopyTemplate, PrepareTemplate,
	MarkTemplate, AttachTemplate, MoveTemplate, DestroyTemplate,
	{When: "Deleting the image's file", Path: "/storage/IMAGE_STORAGE", Privileges: []string{"Datastore.Allocate"}, Optional: "it is then left, with a warning"},
}}

// The jobs of pve_k8s_node_vm.
var (
	ReadVM        = job("Always", onVM, "VM.Audit")
	CreateVM      = job("Creating a node", onVM, "VM.Allocate", "VM.Config.Disk", "VM.Config.HWType", "VM.Config.Memory", "VM.Config.Options")
	DestroyVM     = job("Destroying a node", onVM, "VM.Allocate")
	PowerVM       = job("Starting, stopping or restarting it", onVM, "VM.PowerMgmt")
	MarkVM        = job("Any update, a roll or a teardown", onVM, "VM.Config.Options")
	SetCPU        = job("Setting the cores or the CPU type", onVM, "VM.Config.CPU")
	SetMemory     = job("Resizing memory", onVM, "VM.Config.Memory")
	SetDisks      = job("Adding, growing or rebuilding disks", onVM, "VM.Config.Disk")
	SetDevices    = job("Changing devices, a rebuild that changes the hardware, or the first one after an import", onVM, "VM.Config.HWType")
	SetNICs       = job("Setting NICs", onVM, "VM.Config.Network")
	SetFirewall   = job("Setting, changing or removing `firewall`", onVM, "VM.Config.Network")
	SetCloudInit  = job("Setting addresses, DNS or the login", onVM, "VM.Config.Cloudinit|VM.Config.Network")
	SwapSeedDrive = job("Adding or removing the cloud-init drive", onVM, "VM.Config.CDROM", "VM.Config.Cloudinit")
	EjectISO      = job("Ejecting an ISO that was left in the template", onVM, "VM.Config.CDROM")
	MigrateVM     = job("The template or `storage` is local, and another host is allowed", onVM, "VM.Migrate")
	CopyDonor     = job("Rebuilding from a template on another host", onVM, "VM.Allocate", "VM.Clone")
	AskAgent      = job("Waiting for a DHCP address or the agent. `VM.Monitor` is Proxmox 8's", onVM, AgentAccess)
	WatchBoot     = Job{
		When: "Hearing why a first boot failed, with static addresses", Path: onVM, Privileges: []string{AgentAccess},
		Optional: "a failure then shows only as a timeout",
	}
	RunCommands = job("Upgrading a node in place, unless rollout.upgrade = false. It allows any command in the guest, as root", onVM, CommandAccess)
	EditGuest   = Job{
		When: "Changing `ssh_keys` or `ntp` in place", Path: onVM, Privileges: []string{CommandAccess},
		Optional: "the old ones then stay until a rebuild, with a warning",
	}
	CloneTemplate = job("Creating or rebuilding a node", "/vms/TEMPLATE_ID", "VM.Audit", "VM.Clone")
	FindTemplate  = job("Finding a `template` that is named, and out of sight", "/vms", "VM.Audit")
	AllocateDisks = job("Making or growing disks", onStorage, "Datastore.Audit", "Datastore.AllocateSpace")
	UploadSeed    = job("Custom cloud-init data by `disk`", onStorage, "Datastore.Audit", "Datastore.AllocateTemplate")
	FindSnippets  = job("Cloud-init data by `snippet` or `user_data_volume`", onStorage, "Datastore.Audit")
	UseBridge     = job("Each bridge, the template's too. A VNet has its own zone, and a VLAN is one level down", "/sdn/zones/localnetwork/BRIDGE", "SDN.Use")
	FindZone      = job("Finding the zone of a VNet that is out of sight, or that such a template may be on", "/sdn/zones", "SDN.Audit")
	UseMapping    = job("Each mapping, the template's too. The others are under `/mapping/usb` and `/mapping/dir`", "/mapping/pci/NAME", "Mapping.Use")
	UseCPUModel   = job("A custom CPU model, the template's too, from Proxmox 9.1.15", "/mapping/cpu/MODEL", "Mapping.Use")
	SeeCPUModels  = job("Setting a custom CPU model before Proxmox 9.1.15", "/nodes", "Sys.Audit")
	MoveVM        = job("The pools that it leaves and joins", "/pool/POOL", "Pool.Allocate")
	ReassignVM    = job("Moving a node between pools", onVM, "VM.Allocate|Permissions.Modify")
)

var nodeSection = Section{"`pve_k8s_node_vm`, `pve_kubernetes_node_cleanup` and `pve_k8s_cluster`", []Job{
	ReadVM, CreateVM, DestroyVM, PowerVM, MarkVM, SetCPU, SetMemory, SetDisks, SetDevices, SetNICs, SetFirewall, SetCloudInit, SwapSeedDrive, EjectISO,
	MigrateVM, CopyDonor, AskAgent, WatchBoot, RunCommands, EditGuest, CloneTemplate, FindTemplate, AllocateDisks, UploadSeed, FindSnippets, UseBridge, FindZone, UseMapping,
	UseCPUModel, SeeCPUModels, ReassignVM, MoveVM,
	{When: "Deleting the cloud-init upload", Path: onStorage, Privileges: []string{"Datastore.Allocate"}, Optional: "it is then overwritten with zeros"},
	{When: "Starting or stopping a node in HA's `error` state", Path: "/", Privileges: []string{"Sys.Console"}, Optional: "the error then gives the command to run"},
	{When: "Seeing whether the datacenter firewall is on", Path: "/", Privileges: []string{"Sys.Audit"}, Optional: "an edit of `firewall` then warns that it may be off"},
	{When: "Counting the instances of a mediated type", Path: "/", Privileges: []string{"Sys.Audit"}, Optional: "they then set no limit, with a warning"},
	{When: "Looking for the template's snippets and hook script", Path: onStorage, Privileges: []string{"Datastore.Allocate"}, Optional: "every host is then taken to have them, with a warning"},
	{When: "Noticing a node that left its pool", Path: "/pool/POOL", Privileges: []string{"Pool.Audit"}, Optional: "that is then not repaired"},
}}

// The jobs of pve_k8s_snapshot.
var (
	SnapshotVM = job("Taking or deleting the snapshot, or a rollback", onVM, "VM.Snapshot")
	PauseVM    = job("A snapshot of more than one VM", onVM, "VM.PowerMgmt")
	RollBackVM = job("A rollback", onVM, "VM.PowerMgmt", "VM.Config.Options")
)

var snapshotSection = Section{"`pve_k8s_snapshot`", []Job{
	ReadVM, SnapshotVM, PauseVM, RollBackVM,
	{When: "A rollback past a later snapshot", Path: onStorage, Privileges: []string{"Datastore.Audit"}, Optional: "that is then refused"},
}}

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
	switch {
	case strings.HasPrefix(path, "/pool/"):
		return delegating(GrantOnPool, path, privileges)
	case strings.HasPrefix(path, "/storage/"):
		return delegating(GrantOnStorage, path, privileges)
	}
	return GrantWidely.On(path)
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

// The jobs of pve_ceph_client. Its key comes over SSH, which Proxmox's privileges do not govern.
var (
	ReadCeph       = job("Always", "/", "Sys.Audit")
	ChangeCephPool = job("Creating, changing or deleting the Ceph pool", "/", "Sys.Modify")
)

var cephSection = Section{"`pve_ceph_client`", []Job{ReadCeph, ChangeCephPool}}

// The jobs of pve_ha_group. Proxmox has no narrower path for HA than /.
var (
	ReadHA   = job("Always", "/", "Sys.Audit")
	ChangeHA = job("Creating, changing or destroying it", "/", "Sys.Console")
)

var haSection = Section{"`pve_ha_group`", []Job{
	ReadHA, ChangeHA, ReadVM, replicateVM, replicateVMOn8,
	{When: "Checking that disks are shared", Path: onStorage, Privileges: []string{"Datastore.Audit"}, Optional: warnsIfUnchecked},
	{When: "Checking that snippets are on every host", Path: onStorage, Privileges: []string{"Datastore.Allocate"}, Optional: warnsIfUnchecked},
	{When: "Checking that bridges are on every host", Path: "/sdn/zones/localnetwork/BRIDGE", Privileges: []string{"SDN.Audit|SDN.Use"}, Optional: warnsIfUnchecked},
	{When: "Checking that PCI devices are on every host", Path: "/mapping/pci/NAME", Privileges: []string{"Mapping.Audit|Mapping.Use"}, Optional: warnsIfUnchecked},
}}

const warnsIfUnchecked = "the plan then warns that it could not"

// The jobs of pve_sdn_network. Proxmox hides what the caller may not audit, so others' pending
// changes are seen only with privileges on all of /sdn.
var (
	ReadSDN      = job("Always", "/sdn", "SDN.Audit")
	ReadSDNHosts = job("Always", "/", "Sys.Audit")
	ChangeSDN    = job("Creating, changing or destroying it", "/sdn", "SDN.Allocate")
	FindSDNUsers = job("Destroying it or taking a host out, to see which guests use it", "/vms", "VM.Audit")
)

var sdnSection = Section{"`pve_sdn_network`", []Job{ReadSDN, ReadSDNHosts, ChangeSDN, FindSDNUsers}}
