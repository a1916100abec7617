package permission

// The jobs of pve_ceph_client. Its key comes over SSH, which Proxmox's privileges do not govern.
var (
	ReadCeph       = job("Always", "/", "Sys.Audit")
	ChangeCephPool = job("Creating, changing or deleting the Ceph pool", "/", "Sys.Modify")
)

var cephSection = Section{"`pve_ceph_client`", []Job{ReadCeph, ChangeCephPool}}
