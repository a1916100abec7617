package ssh_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

const host = "pve1"

// configFor logs in as root by key, and leaves the developer's own agent alone.
func configFor(server *openssh.Server) ssh.Config {
	return ssh.Config{
		PrivateKey: server.Key.Private,
		Agent:      new(false),
		KnownHosts: server.KnownHosts,
		Addresses:  map[string]string{host: server.Address},
	}
}

func newClient(t *testing.T, cfg ssh.Config) *ssh.Client {
	t.Helper()
	client, err := ssh.New(cfg, func(context.Context, string) (string, error) {
		return "", errors.New("not in the cluster")
	})
	must(t, err)
	t.Cleanup(func() { must(t, client.Close()) })
	return client
}

// wantDelivery writes a file into a directory that only root can enter.
func wantDelivery(t *testing.T, client *ssh.Client) {
	t.Helper()
	parent := t.TempDir()
	must(t, os.Chmod(parent, 0o700))
	dir := filepath.Join(parent, "snippets")
	must(t, client.WriteFiles(t.Context(), host, dir, map[string][]byte{"user.yaml": []byte("token")}))
	wantFile(t, filepath.Join(dir, "user.yaml"), "token")
	wantEntries(t, dir, "user.yaml")
}

func check(t *testing.T, cfg ssh.Config) error {
	t.Helper()
	return newClient(t, cfg).Check(t.Context(), host, t.TempDir())
}

func wantFile(t *testing.T, path, content string) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if string(data) != content || info.Mode() != 0o600 {
		t.Errorf("%s has mode %v and holds %.40q, want 0600 and %.40q", path, info.Mode(), data, content)
	}
}

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !slices.Equal(names, want) {
		t.Errorf("%s holds %q, want %q", dir, names, want)
	}
}

func wantProblem(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if p, ok := errors.AsType[*problem.Problem](err); !ok || p.Attribute != "" {
		t.Fatalf("got %v, want a problem without an attribute", err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q:\n%v", phrase, err)
		}
	}
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

var must = expect.NoError
