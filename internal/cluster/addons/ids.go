// Package addons holds the formats that Kubernetes' Proxmox add-ons expect.
package addons

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	providerIDScheme = "proxmox://"
	lowestVMID       = 100
	highestVMID      = 999_999_999
)

var labelValue = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

// ProviderID returns the spec.providerID that the cloud controller manager gives a VM's Node.
func ProviderID(region string, vmID int) string {
	return providerIDScheme + region + "/" + strconv.Itoa(vmID)
}

// ParseProviderID reads an id as the cloud controller manager does, which allows an empty region.
func ParseProviderID(id string) (region string, vmID int, err error) {
	rest, ours := strings.CutPrefix(id, providerIDScheme)
	if !ours {
		return "", 0, fmt.Errorf("%.100q is not a Proxmox provider id, which looks like proxmox://REGION/VMID", id)
	}
	region, number, found := strings.Cut(rest, "/")
	if !found {
		return "", 0, fmt.Errorf("%.100q does not hold a region and a VM id, as proxmox://REGION/VMID does; the form proxmox://UUID has neither", id)
	}
	if vmID, err = strconv.Atoi(number); err != nil {
		return "", 0, fmt.Errorf("%.100q does not end in a VM's number, as proxmox://REGION/VMID does", id)
	}
	return region, vmID, nil
}

// CheckRegion reports why a name cannot be a region. The cloud controller manager puts the region
// between the slashes of a provider id and into a Node label, whose rules are the stricter.
func CheckRegion(region string) error {
	if !labelValue.MatchString(region) {
		return errors.New("a region becomes part of each provider id and the value of a Kubernetes label, " +
			"so it takes 1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends")
	}
	return nil
}

// CheckVMID reports why a number cannot be a VM's id.
func CheckVMID(vmID int64) error {
	if vmID < lowestVMID || vmID > highestVMID {
		return fmt.Errorf("a VM id lies between %d and %d, and %d does not", lowestVMID, highestVMID, vmID)
	}
	return nil
}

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
