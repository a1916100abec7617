package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

// writeUnderWay starts a write of many files and returns once the first is being staged, out of
// other users' reach.
func writeUnderWay(ctx context.Context, t *testing.T, client *ssh.Client, dir string, count int) <-chan error {
	t.Helper()
	files := map[string][]byte{}
	for i := range count {
		files[fmt.Sprint(i)] = []byte("token")
	}
	done := make(chan error, 1)
	go func() { done <- client.WriteFiles(ctx, host, dir, files) }()
	await.For(t, "the first file to be staged", func() bool {
		staged, _ := filepath.Glob(filepath.Join(dir, "*", "0"))
		if len(staged) == 0 {
			return len(done) > 0
		}
		if info, err := os.Stat(filepath.Dir(staged[0])); err == nil && info.Mode().Perm() != 0o700 {
			t.Errorf("files are staged in a directory of mode %v", info.Mode())
		}
		return true
	})
	return done
}

func TestCancelledWriteLeavesNothing(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	client, dir := newClient(t, configFor(openssh.Start(t))), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	done := writeUnderWay(ctx, t, client, dir, 50_000)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
	await.For(t, "the staged files to be removed", func() bool {
		entries, err := os.ReadDir(dir)
		return err == nil && len(entries) == 0
	})
}

func TestWriteSurvivesAConnectionLostHalfway(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	const count = 200
	server, dir := openssh.Start(t), t.TempDir()
	done := writeUnderWay(t.Context(), t, newClient(t, configFor(server)), dir, count)
	server.DropConnections()
	must(t, <-done)
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != count {
		t.Errorf("%d entries, %v; want only the %d files", len(entries), err, count)
	}
	wantFile(t, filepath.Join(dir, "0"), "token")
}
