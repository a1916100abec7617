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
