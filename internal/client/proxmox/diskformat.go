package proxmox

// CopyFormat is the format to ask for when a disk is imported or moved to the storage, or empty.
// Unasked, a raw source stays raw, and one raw disk keeps a VM from snapshots on files and on LVM
// with volume chains. LVM without them falls back on raw. Local LVM is left out, since no stopped
// VM can migrate off it with a qcow2 disk.
func (s Storage) CopyFormat() string {
	if s.KeepsQcow2() || s.Type == "lvm" && s.Shared {
		return "qcow2"
	}
	return ""
}

// CloneFormat is CopyFormat for a full clone of the VM that boots from a disk. It never asks for
// qcow2 on LVM, where Proxmox then misnames the cloud-init drive and fails.
func (s Storage) CloneFormat(boot Drive) string {
	if s.KeepsQcow2() && boot.Storage() != s.Name && !boot.IsQcow2() {
		return "qcow2"
	}
	return ""
}

// BlocksOfflineMigration tells whether a disk on the storage keeps its VM from migrating while it is stopped.
func (s Storage) BlocksOfflineMigration(disk Drive) bool {
	return s.Type == "lvm" && !s.Shared && disk.IsQcow2()
}
