//go:build release

// Package release_test makes a release for this machine and uses it as a user would: make test-release.
package release_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestARelease(t *testing.T) {
	r := build(t)
	t.Run("has the layout that the registries want", r.checkLayout)
	t.Run("is signed", r.checkSignatures)
	t.Run("carries every licence", r.checkNotices)

	home := r.installFromClone(t)
	renamed := r.renamedClone(t)
	for cli, registry := range map[string]string{"tofu": "registry.opentofu.org", "terraform": "registry.terraform.io"} {
		t.Run("installs from a clone under "+cli, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, r, cli, home)
			u.configure(testenv.ProviderAddress, r.source)
			u.applyCluster()
		})
		t.Run("installs from its archive under "+cli, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, r, cli, t.TempDir())
			u.mirror(registry, testenv.ProviderAddress)
			u.configure(testenv.ProviderAddress, r.source)
			u.applyCluster()

			if renamed != "" { // The steps that RELEASING.md gives to existing users.
				u.cli("state", "replace-provider", "-auto-approve", testenv.ProviderAddress, "acme/pve")
				u.mirror(registry, "acme/pve")
				u.configure("acme/pve", renamed)
				u.cli("init", "-upgrade")
				u.cli("plan", "-detailed-exitcode")
			}
		})
	}
}

func (r *release) clone(t *testing.T) shell {
	t.Helper()
	sh := shell{t: t, dir: t.TempDir(), env: r.env}
	sh.run("git", "clone", "file://"+r.source, ".")
	return sh
}

// installFromClone returns the home directory of a user who has followed the README.
func (r *release) installFromClone(t *testing.T) string {
	t.Helper()
	home := t.TempDir()
	r.clone(t).with("HOME="+home).run("make", "install")
	return home
}

// renamedClone returns a repository that has moved to the namespace acme, or "" once this one has a real namespace.
func (r *release) renamedClone(t *testing.T) string {
	t.Helper()
	if !strings.HasPrefix(testenv.ProviderAddress, "terraform.local/") {
		return ""
	}
	sh := r.clone(t)
	sh.run(filepath.Join(sh.dir, "internal/tools/release/namespace.sh"), "acme")
	sh.run("git", "commit", "--all", "--message", "Move")
	return sh.dir
}

var must = expect.NoError

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

func write(t *testing.T, path string, content []byte, mode os.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, mode))
}
