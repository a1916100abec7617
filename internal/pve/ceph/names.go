package ceph

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// A pool's name stands unquoted in caps, where a space or a comma would begin another grant.
	validName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)
	reservedName = regexp.MustCompile(`^(admin|bootstrap-.*|(crash|ceph-exporter|rgw|radosgw|nfs|rbd-mirror|cephfs-mirror|mon|osd|mgr|mds)(\..*)?)$`)
)

// CheckPoolName says why a pool cannot have this name.
func CheckPoolName(name string) error {
	if !validName.MatchString(name) {
		return errors.New("use 1 to 100 letters, digits, `.`, `-` and `_`, beginning with a letter or a digit")
	}
	return nil
}

// CheckClientName says why a client of ours cannot have this name.
func CheckClientName(name string) error {
	switch {
	case strings.HasPrefix(name, "client."):
		return errors.New("leave out the prefix `client.`, which is added for you")
	case reservedName.MatchString(name):
		return errors.New("it belongs to Ceph's administrator or to one of its daemons, so choose another, such as the Kubernetes cluster's")
	}
	return CheckPoolName(name)
}
