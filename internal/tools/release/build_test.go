//go:build release

package release_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/need"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

type release struct {
	version string
	// source is a git repository with one commit, no tag and no remote. goreleaser wrote to dist.
	source, dist string
	// simulator is where pvesim's archive is unpacked.
	simulator string
	env       []string
}

func (r *release) asset(suffix string) string {
	return "terraform-provider-pve_" + r.version + "_" + suffix
}

func (r *release) simulatorArchive() string {
	return "pvesim_" + r.version + "_" + platform + ".tar.gz"
}

// build runs goreleaser on a copy of the working tree, so uncommitted work is tested and dist/ is left alone.
func build(t *testing.T) *release {
	t.Helper()
	r := &release{version: os.Getenv("VERSION"), source: t.TempDir(), simulator: t.TempDir()}
	if r.version == "" {
		t.Fatal("VERSION is not set: run make test-release")
	}
	r.dist = filepath.Join(r.source, "dist")
	// A hook's GIT_DIR or GIT_INDEX_FILE would turn git on the real repository.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	sh := shell{t: t, dir: r.source, env: inherited}.with(
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com")
	for _, name := range []string{"GOCACHE", "GOPATH", "GOMODCACHE", "GOENV"} { // They must outlast a change of HOME.
		sh = sh.with(name + "=" + sh.run("go", "env", name))
	}
	sh = withSigningKey(sh)
	r.env = sh.env

	copyWorkingTree(t, r.source)
	sh.run("git", "init")
	sh.run("git", "add", "--all")
	sh.run("git", "commit", "--message", "Release")

	settings := read(t, r.source, ".goreleaser.yml")
	for key, value := range map[string]string{"goos": runtime.GOOS, "goarch": runtime.GOARCH} {
		settings = regexp.MustCompile(key+`: \[.*\]`).ReplaceAll(settings, []byte(key+": ["+value+"]"))
	}
	narrowed := filepath.Join(t.TempDir(), "goreleaser.yml")
	write(t, narrowed, settings, 0o600)
	sh.run(need.Program(t, "goreleaser"), "release", "--snapshot", "--config", narrowed)
	sh.run("tar", "-xzf", filepath.Join(r.dist, r.simulatorArchive()), "-C", r.simulator)
	return r
}

func copyWorkingTree(t *testing.T, to string) {
	t.Helper()
	root, err := daemon.ModuleRoot()
	must(t, err)
	names := shell{t: t, dir: root}.run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		info, err := os.Stat(filepath.Join(root, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		must(t, err)
		if info.Mode().IsRegular() {
			write(t, filepath.Join(to, name), read(t, root, name), info.Mode())
		}
	}
}

// withSigningKey makes a key with a passphrase, in a keyring of its own.
func withSigningKey(sh shell) shell {
	sh.t.Helper()
	home, err := os.MkdirTemp("", "gpg") // The agent's socket needs a shorter path than t.TempDir's.
	must(sh.t, err)
	sh = sh.with("GNUPGHOME="+home, "GPG_PASSPHRASE=throw away")
	sh.t.Cleanup(func() {
		sh.run("gpgconf", "--kill", "all")
		must(sh.t, os.RemoveAll(home))
	})
	status := sh.run("gpg", "--batch", "--status-fd=1", "--pinentry-mode=loopback", "--passphrase=throw away",
		"--quick-generate-key", "test@example.com", "rsa2048", "sign")
	_, fingerprint, _ := strings.Cut(status, "KEY_CREATED P ")
	fingerprint, _, _ = strings.Cut(fingerprint, "\n")
	return sh.with("GPG_FINGERPRINT=" + fingerprint)
}

// A shell runs commands that must succeed.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (sh shell) with(env ...string) shell {
	sh.env = slices.Concat(sh.env, env)
	return sh
}

func (sh shell) run(program string, args ...string) string {
	sh.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = sh.dir, sh.env, &stderr
	output, err := cmd.Output()
	if err != nil {
		sh.t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}
