//go:build linux

package namespaces

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// enterCgroups moves the guest into a new cgroup in each hierarchy. They are below our own, so that
// whatever limits this process limits the guest too.
func (m *machine) enterCgroups(name string) error {
	ours, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	if !strings.Contains(string(ours), ":devices:") {
		return errors.New("guests in namespaces need cgroup v1: boot this machine with systemd.unified_cgroup_hierarchy=0")
	}
	for line := range strings.Lines(string(ours)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := strings.TrimPrefix(fields[1], "name=")
		if hierarchy == "" {
			continue // This is cgroup v2, which the guest does not mount.
		}
		dir := filepath.Join("/sys/fs/cgroup", hierarchy, fields[2], name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		m.atStop(func() { removeCgroup(dir) })
		if err := prepareCgroup(hierarchy, dir); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(m.process.Pid)), 0); err != nil {
			return err
		}
	}
	return nil
}

func prepareCgroup(hierarchy, dir string) error {
	switch hierarchy {
	case "cpuset":
		// A new cpuset has no processor and no memory.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(dir, "..", file))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, file), value, 0)
			}
			if err != nil {
				return err
			}
		}
	case "devices":
		// Not even a privileged pod may open this machine's disks.
		return os.WriteFile(filepath.Join(dir, "devices.deny"), []byte("b *:* rw"), 0)
	}
	return nil
}

// removeCgroup removes the deepest first. One that will not go is empty, and harms nothing.
func removeCgroup(root string) {
	var dirs []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir)
	}
}
