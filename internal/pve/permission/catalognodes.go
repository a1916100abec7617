package permission

// A pool's privileges reach its VMs, so either path will do.
const (
	onVM      = "/pool/POOL` or `/vms"
	onStorage = "/storage/STORAGE"
)

func job(when, path string, privileges ...string) Job {
	return Job{When: when, Path: path, Privileges: privileges}
}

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
	SetDevices    = job("Changing PCI devices, or the first rebuild after an import", onVM, "VM.Config.HWType")
	SetNICs       = job("Setting NICs", onVM, "VM.Config.Network")
	SetFirewall   = job("Setting, changing or removing `firewall`", onVM, "VM.Config.Network")
	SetCloudInit  = job("Setting addresses, DNS or the login", onVM, "VM.Config.Cloudinit|VM.Config.Network")
	SwapSeedDrive = job("Adding or removing the cloud-init drive", onVM, "VM.Config.CDROM", "VM.Config.Cloudinit")
	MigrateVM     = job("The template or `storage` is local, and another host is allowed", onVM, "VM.Migrate")
	CopyDonor     = job("Rebuilding from a template on another host", onVM, "VM.Allocate", "VM.Clone")
	AskAgent      = job("Waiting for a DHCP address or the agent. `VM.Monitor` is Proxmox 8's", onVM, AgentAccess)
	WatchBoot     = Job{
		When: "Hearing why a first boot failed, with static addresses", Path: onVM, Privileges: []string{AgentAccess},
		Optional: "a failure then shows only as a timeout",
	}
	CloneTemplate = job("Creating or rebuilding a node", "/vms/TEMPLATE_ID", "VM.Audit", "VM.Clone")
	FindTemplate  = job("Finding a `template` that is named, and out of sight", "/vms", "VM.Audit")
	AllocateDisks = job("Making or growing disks", onStorage, "Datastore.Audit", "Datastore.AllocateSpace")
	UploadSeed    = job("Custom cloud-init data by `disk`", onStorage, "Datastore.Audit", "Datastore.AllocateTemplate")
	FindSnippets  = job("Cloud-init data by `snippet` or `user_data_volume`", onStorage, "Datastore.Audit")
	UseBridge     = job("Each bridge, the template's too. A VNet has its own zone, and a VLAN is one level down", "/sdn/zones/localnetwork/BRIDGE", "SDN.Use")
	FindZone      = job("Finding the zone of a VNet that is out of sight, or that such a template may be on", "/sdn/zones", "SDN.Audit")
	UseMapping    = job("Each of `pci_mappings`", "/mapping/pci/NAME", "Mapping.Use")
	UseCPUModel   = job("A custom CPU model, the template's too, from Proxmox 9.1.15", "/mapping/cpu/MODEL", "Mapping.Use")
	SeeCPUModels  = job("Setting a custom CPU model before Proxmox 9.1.15", "/nodes", "Sys.Audit")
	MoveVM        = job("The pools that it leaves and joins", "/pool/POOL", "Pool.Allocate")
	ReassignVM    = job("Moving a node between pools", onVM, "VM.Allocate|Permissions.Modify")
)

var nodeSection = Section{"`pve_k8s_node_vm`, `pve_kubernetes_node_cleanup` and `pve_k8s_cluster`", []Job{
	ReadVM, CreateVM, DestroyVM, PowerVM, MarkVM, SetCPU, SetMemory, SetDisks, SetDevices, SetNICs, SetFirewall, SetCloudInit, SwapSeedDrive,
	MigrateVM, CopyDonor, AskAgent, WatchBoot, CloneTemplate, FindTemplate, AllocateDisks, UploadSeed, FindSnippets, UseBridge, FindZone, UseMapping,
	UseCPUModel, SeeCPUModels, ReassignVM, MoveVM,
	{When: "Deleting the cloud-init upload", Path: onStorage, Privileges: []string{"Datastore.Allocate"}, Optional: "it is then overwritten with zeros"},
	{When: "Starting or stopping a node in HA's `error` state", Path: "/", Privileges: []string{"Sys.Console"}, Optional: "the error then gives the command to run"},
	{When: "Seeing whether the datacenter firewall is on", Path: "/", Privileges: []string{"Sys.Audit"}, Optional: "an edit of `firewall` then warns that it may be off"},
	{When: "Noticing a node that left its pool", Path: "/pool/POOL", Privileges: []string{"Pool.Audit"}, Optional: "that is then not repaired"},
}}
