package permission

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
