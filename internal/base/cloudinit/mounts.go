package cloudinit

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

var (
	//go:embed guest/disks.sh
	disksProgram string
	//go:embed guest/install-disks.sh
	disksInstaller string
)

// retryDisks runs after the user's packages are installed, and makes a failure show in `cloud-init status`,
// which a boothook's does not.
const retryDisks = "#!/bin/sh\nexec bash \"${PVE_K8S_ROOT:-}/usr/local/sbin/pve-k8s-disks\"\n"

// Mount is a data disk that the guest formats if it is blank, and mounts at every boot.
type Mount struct {
	// Path comes from NormalizeMountPath. FSType is ext4 if empty.
	Serial, Path, FSType string
	// Kept tells that an earlier boot disk mounted it, so that a lost signature does not make it blank.
	Kept bool
}

// MountScript returns the bash script that sets the mounts up, at a first boot or on a running node.
func MountScript(mounts []Mount) string {
	// A path comes before those below it.
	mounts = slices.SortedFunc(slices.Values(mounts), func(a, b Mount) int { return cmp.Compare(a.Path, b.Path) })
	lines := make([]string, len(mounts))
	for i, m := range mounts {
		lines[i] = fmt.Sprint(m.Serial, " ", cmp.Or(m.FSType, "ext4"), " ", m.Path)
		if m.Kept {
			lines[i] += " kept"
		}
	}
	return strings.NewReplacer("{{program}}\n", disksProgram, "{{disks}}", strings.Join(lines, "\n")).Replace(disksInstaller)
}

func (s Seed) mountScripts() []Script {
	if len(s.Mounts) == 0 {
		return nil
	}
	return []Script{{Name: "pve-k8s-disks", Text: MountScript(s.Mounts), When: Boothook}, {Name: "00-pve-k8s-disks", Text: retryDisks}}
}

var plainPath = regexp.MustCompile(`^/[A-Za-z0-9_.@+/-]{0,200}$`)

// The system is using these before a data disk is mounted, or needs them to be new after a rebuild.
// Of systemTrees, that holds for all below them too.
var (
	systemDirectories = strings.Fields("/ /home /root /tmp /var /var/cache /var/lib /var/log")
	systemTrees       = strings.Fields("/bin /boot /dev /etc /lib /lib32 /lib64 /proc /run /sbin /sys /usr /var/lock /var/run " +
		"/var/lib/apt /var/lib/cloud /var/lib/dpkg /var/lib/pve-k8s /var/lib/pve-k8s-disks /var/lib/rpm /var/lib/systemd")
)

// NormalizeMountPath returns a path's one spelling. Errors are problems to which the caller adds the attribute.
func NormalizeMountPath(text string) (string, error) {
	if !plainPath.MatchString(text) || strings.Contains(text+"/", "/../") {
		return "", problem.New("Invalid mount path",
			"%q is not an absolute path of up to 200 letters, digits and _ . @ + - /, without \"..\". Write it as in \"/var/lib/longhorn\".", text)
	}
	clean := path.Clean(text)
	holdsIt := func(tree string) bool { return strings.HasPrefix(clean+"/", tree+"/") }
	if slices.Contains(systemDirectories, clean) || slices.ContainsFunc(systemTrees, holdsIt) {
		return "", problem.New("A data disk cannot be mounted at "+clean,
			"The operating system uses that directory before the disk is mounted, and a rebuild must replace it. "+
				"Name a directory of its own, as in \"/var/lib/longhorn\" or \"/mnt/data\".")
	}
	return clean, nil
}
