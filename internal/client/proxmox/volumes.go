package proxmox

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"strconv"
)

// ownerInName has the naming schemes that tell whose a volume is: the directory on file storage, Proxmox's names
// on block storage, and LINSTOR's.
var ownerInName = []*regexp.Regexp{
	regexp.MustCompile(`[:/](\d+)/[^/]+$`),
	regexp.MustCompile(`[:/](?:vm|base)-(\d+)-[^/]+$`),
	regexp.MustCompile(`:pm-[[:xdigit:]]{8}_(\d+)$`),
}

var (
	// A whole iSCSI LUN belongs to no guest.
	lunVolume  = regexp.MustCompile(`:(\d+\.\d+\.\d+\.[^/\s]+|lun\d+)$`)
	baseVolume = regexp.MustCompile(`[:/]base-\d+-[^/]+$`)
)

// Owner is the id of the VM whose destruction frees the volume, or 0. Where the name does not tell, it is what
// Settings.WithOwners was given.
func (d Drive) Owner() int {
	for _, pattern := range ownerInName {
		if match := pattern.FindStringSubmatch(d.Volume()); match != nil {
			return number(match[1], 0)
		}
	}
	return d.owner
}

// HidesOwner tells that only the volume's storage plugin can say whose it is.
func (d Drive) HidesOwner() bool {
	return d.Storage() != "" && d.Properties.Get("media") != "cdrom" && d.Owner() == 0 && !allocation.MatchString(d.Volume())
}

// IsLUN tells whether the volume is a whole iSCSI LUN.
func (d Drive) IsLUN() bool { return lunVolume.MatchString(d.Volume()) }

// IsBase tells whether Proxmox has made the volume a base image, which linked clones need.
func (d Drive) IsBase() bool { return baseVolume.MatchString(d.Volume()) }

// ownersKey is no key of Proxmox's. Like the digest it travels with the settings, and is never written.
const ownersKey = "volume-owners"

// WithOwners returns the settings with the owners of volumes, by volume id, for their drives to report.
func (s Settings) WithOwners(owners map[string]int) Settings {
	if len(owners) == 0 {
		return s
	}
	encoded := url.Values{}
	for volume, id := range owners {
		encoded.Set(volume, strconv.Itoa(id))
	}
	s = maps.Clone(s)
	s[ownersKey] = encoded.Encode()
	return s
}

// Drive returns what is in a slot, which may be an unused one.
func (s Settings) Drive(slot string) Drive {
	d := Drive{Slot: slot, Properties: s.Properties(slot)}
	owners, _ := url.ParseQuery(s[ownersKey])
	d.owner = number(owners.Get(d.Volume()), 0)
	return d
}

// Volumes returns the drives and the unused disks.
func (s Settings) Volumes() []Drive {
	drives := s.Drives()
	for _, slot := range s.Numbered("unused") {
		drives = append(drives, s.Drive(slot))
	}
	return drives
}

// VolumeOwners returns the owner of each disk that a host sees on a storage, by volume id. Without
// Datastore.Allocate, it has only those of guests on which the caller has VM.Config.Disk.
func (c *Client) VolumeOwners(ctx context.Context, host, storage string) (map[string]int, error) {
	var rows []struct {
		VolID string
		VMID  Int
	}
	err := c.Get(ctx, Path("nodes", host, "storage", storage, "content"), url.Values{"content": {"images"}}, &rows)
	owners := make(map[string]int, len(rows))
	for _, row := range rows {
		owners[row.VolID] = int(row.VMID)
	}
	return owners, err
}

// volumeMissing has the words of Proxmox, QEMU, LVM and RBD for a volume that a host does not see.
var volumeMissing = regexp.MustCompile(`volume '?[^\s:']+:\S+ does not exist|could not get size of|Could not determine current size|` +
	`unable to determine (size|format) for volume|volume_size_info on '.*' failed|failed to stat '|stat for '.*' failed|can't find file '|` +
	`(Could not open|error opening image) .*No such file or directory|Stale file handle|no such logical volume|Failed to find logical volume`)

// IsVolumeMissing reports a request or task that did not find a volume, as when another host has only just made it.
// A start or a copy has the reason only in its log.
func IsVolumeMissing(err error) bool {
	if task, failed := errors.AsType[*TaskError](err); failed {
		return volumeMissing.MatchString(task.Error())
	}
	refusal, refused := errors.AsType[*APIError](err)
	return refused && volumeMissing.MatchString(refusal.text())
}
