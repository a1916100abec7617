package addons

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const csiDriver = "csi.proxmox.sinextra.dev"

// VolumeStorage returns the storage that holds a volume of the CSI driver in a region, or "" for any other volume.
func VolumeStorage(volume *corev1.CSIPersistentVolumeSource, region string) string {
	// The handle is REGION/ZONE/STORAGE/DISK, with no zone on shared storage.
	parts := strings.SplitN(volume.VolumeHandle, "/", 4)
	if volume.Driver != csiDriver || len(parts) < 4 || parts[0] != region {
		return ""
	}
	return parts[2]
}
