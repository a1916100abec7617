//go:build e2e

package e2e_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// expectKernelUntouched fails the test if it ends with other kernel settings than it began with.
func expectKernelUntouched(t *testing.T) {
	before := kernelSettings(t)
	t.Cleanup(func() {
		after := kernelSettings(t)
		for path, was := range before {
			if after[path] != was {
				t.Errorf("this machine's %s went from %q to %q", path, was, after[path])
			}
		}
	})
}

func kernelSettings(t *testing.T) map[string]string {
	// The first belongs to the test's own namespace, and the kernel changes the others by itself.
	ignored := []string{"/proc/sys/net", "/proc/sys/kernel/ns_last_pid", "/proc/sys/kernel/perf_event_max_sample_rate"}
	settings := map[string]string{}
	for _, root := range []string{"/proc/sys", "/sys/module"} {
		must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if slices.Contains(ignored, path) {
				if entry.IsDir() {
					return fs.SkipDir
				}
				return nil
			}
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Mode()&0o600 == 0o600 {
				value, _ := os.ReadFile(path) // Some cannot be read until they are set.
				settings[path] = string(value)
			}
			return nil
		}))
	}
	if _, ok := settings["/proc/sys/vm/overcommit_memory"]; !ok {
		t.Fatal("cannot read the kernel's settings")
	}
	return settings
}
