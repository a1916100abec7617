// Package need finds what a test needs from the machine that it runs on.
package need

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

// Program returns the path of a program that `make tools` fetches. Without it the test fails.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := daemon.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// System finds a program that only the system's package manager provides everywhere, such as
// cloud-init, sshd or sudo. When it is missing, see Lacking.
func System(t testing.TB, name string) (path string, ok bool) {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := daemon.Find(candidate); err == nil {
			return path, true
		}
	}
	Lacking(t, name)
	return "", false
}

// SystemOrSkip is System for a test that can check nothing without the program.
func SystemOrSkip(t testing.TB, name string) string {
	t.Helper()
	path, ok := System(t, name)
	if !ok {
		t.SkipNow()
	}
	return path
}

// Root reports whether the test runs as a root who can make namespaces, and so leave the machine's own
// files and network alone. When it does not, see Lacking.
func Root(t testing.TB) bool {
	t.Helper()
	switch {
	case os.Geteuid() != 0:
		Lacking(t, "root")
	case !mayMakeNamespaces():
		Lacking(t, "Linux namespaces, which a container has only if it is privileged")
	default:
		return true
	}
	return false
}

// packageDir is read before any test can change the working directory.
var packageDir = func() string {
	root, _ := daemon.ModuleRoot()
	dir, _ := os.Getwd()
	return "." + strings.TrimPrefix(dir, root)
}()

// Lacking fails the test when CI=true. Elsewhere it notes the gap, for `make test` to list at
// its end and `make test-gaps` to fill, and the caller leaves out the checks that need it.
func Lacking(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s, and in CI every test must run", what)
	}
	note := fmt.Sprintf("%s did not run in full: it needs %s", t.Name(), what)
	t.Log(note)
	if name := os.Getenv("TESTENV_GAPS"); name != "" {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		fmt.Fprintln(file, packageDir, note)
	}
}
