package permission

// The jobs of pve_ha_group. Proxmox has no narrower path for HA than /.
var (
	ReadHA   = job("Always", "/", "Sys.Audit")
	ChangeHA = job("Creating, changing or destroying it", "/", "Sys.Console")
)

var haSection = Section{"`pve_ha_group`", []Job{
	ReadHA, ChangeHA, ReadVM,
	{When: "Checking that disks are shared", Path: onStorage, Privileges: []string{"Datastore.Audit"}, Optional: unchecked},
	{When: "Checking that snippets are on every host", Path: onStorage, Privileges: []string{"Datastore.Allocate"}, Optional: unchecked},
	{When: "Checking that bridges are on every host", Path: "/sdn/zones/localnetwork/BRIDGE", Privileges: []string{"SDN.Audit|SDN.Use"}, Optional: unchecked},
	{When: "Checking that PCI devices are on every host", Path: "/mapping/pci/NAME", Privileges: []string{"Mapping.Audit|Mapping.Use"}, Optional: unchecked},
}}

const unchecked = "the plan then warns that it could not"
