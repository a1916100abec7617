package proxmox

import "slices"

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
