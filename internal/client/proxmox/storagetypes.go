package proxmox

import "slices"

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

// CanHold tells whether the storage's type supports a content type at all.
func (s Storage) CanHold(content string) bool {
	if content == "images" {
		return !slices.Contains([]string{"cephfs", "pbs", "esxi"}, s.Type)
	}
	return s.KeepsQcow2() || s.Type == "cephfs" || s.Type == "btrfs"
}

// FileStorage names the storage on a host for files of a content type, or "". It prefers one that
// is ready for the content, then one that only this host can read.
func (l *Listing) FileStorage(host, content string) string {
	rank := func(s Storage) int {
		worse := 0
		for _, flaw := range []bool{!s.Holds(content), s.Shared, s.Name != "local"} {
			if worse *= 2; flaw {
				worse++
			}
		}
		return worse
	}
	usable := slices.DeleteFunc(slices.Clone(l.Storages), func(s Storage) bool {
		return s.Host != host || !s.Available || !s.CanHold(content)
	})
	if len(usable) == 0 {
		return ""
	}
	return slices.MinFunc(usable, func(a, b Storage) int { return rank(a) - rank(b) }).Name
}

// Storage is a storage as one host sees it.
type Storage struct {
	Name, Host, Type  string
	Content           []string
	Shared, Available bool
	TotalMiB, UsedMiB int64
}

// Holds tells whether the storage accepts a content type.
func (s Storage) Holds(content string) bool { return slices.Contains(s.Content, content) }

// KeepsQcow2 tells whether disks are files that need the qcow2 format to take snapshots.
func (s Storage) KeepsQcow2() bool {
	return slices.Contains([]string{"dir", "nfs", "cifs", "glusterfs"}, s.Type)
}

// CanLink tells whether the storage has linked clones.
func (s Storage) CanLink() bool { return s.Type != "lvm" && s.Type != "iscsi" }
