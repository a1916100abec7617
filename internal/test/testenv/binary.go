package testenv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/executable"
)

// ProviderAddress is the provider's source address in both CLIs.
const ProviderAddress = "terraform.local/pve-k8s/pve"

const providerName = "terraform-provider-pve"

// plugin is a directory that holds only the provider. It lasts as long as the test binary.
var plugin = sync.OnceValues(func() (*daemon.Group, error) {
	group, err := daemon.NewGroup("testenv-provider")
	if err != nil {
		return nil, err
	}
	target := filepath.Join(group.Dir, providerName)
	if built := os.Getenv("TESTENV_PROVIDER"); built != "" {
		return group, pin(built, target)
	}
	return group, buildProvider(target)
})

// buildProvider keeps its last build, which go then reuses without linking when nothing changed.
func buildProvider(target string) error {
	root, err := daemon.ModuleRoot()
	if err != nil {
		return err
	}
	cache := filepath.Join(root, ".tools", "cache")
	if err := errors.Join(dependOnSources(root), os.MkdirAll(cache, 0o755)); err != nil {
		return err
	}
	lock, err := os.Create(filepath.Join(os.TempDir(), fmt.Sprintf("testenv-build-%d.lock", os.Getuid())))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	built := filepath.Join(cache, providerName)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", built, ".")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the provider: %w\n%s", err, output)
	}
	return pin(built, target)
}

// dependOnSources looks at every source file, which makes go test's result cache notice a change
// in a package that the test runs but does not import.
func dependOnSources(root string) error {
	return filepath.WalkDir(filepath.Join(root, "internal"), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") {
			_, _ = os.Stat(path)
		}
		return err
	})
}

// pin gives this process its own copy, which a later build cannot change.
func pin(built, target string) error {
	if os.Link(built, target) == nil {
		return nil
	}
	content, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	return executable.Write(target, content, 0o755)
}
