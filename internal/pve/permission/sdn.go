package permission

// The jobs of pve_sdn_network. Proxmox hides what the caller may not audit, so others' pending
// changes are seen only with privileges on all of /sdn.
var (
	ReadSDN      = job("Always", "/sdn", "SDN.Audit")
	ReadSDNHosts = job("Always", "/", "Sys.Audit")
	ChangeSDN    = job("Creating, changing or destroying it", "/sdn", "SDN.Allocate")
	FindSDNUsers = job("Destroying it or taking a host out, to see which guests use it", "/vms", "VM.Audit")
)

var sdnSection = Section{"`pve_sdn_network`", []Job{ReadSDN, ReadSDNHosts, ChangeSDN, FindSDNUsers}}
