package permission

// Catalog is every resource's jobs, in the guide's order.
func Catalog() []Section {
	return []Section{providerSection, poolSection, templateSection, nodeSection, snapshotSection, tokenSection, cephSection, haSection, sdnSection}
}

// ReadRegion is the provider's own job.
var ReadRegion = Job{When: "`region` is not set", Path: "/", Privileges: []string{"Sys.Audit"}}

var providerSection = Section{"The provider and the data sources", []Job{
	ReadRegion,
	{When: "Seeing hosts' sizes and DNS servers", Path: "/nodes", Privileges: []string{"Sys.Audit"}, Optional: "placement then knows no limit"},
	{When: "Counting other guests' memory", Path: "/vms", Privileges: []string{"VM.Audit"}, Optional: "placement then counts only what it sees"},
}}

// The jobs of pve_pool.
var (
	ReadPool   = Job{When: "Always", Path: "/pool/POOL", Privileges: []string{"Pool.Audit"}}
	ChangePool = Job{When: "Creating, changing or destroying it", Path: "/pool/POOL", Privileges: []string{"Pool.Allocate"}}
)

var poolSection = Section{"`pve_pool`", []Job{ReadPool, ChangePool}}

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
	ReadHA, ChangeHA, ReadVM,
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
