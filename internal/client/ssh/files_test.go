package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/test/testenv/openssh"
)

func TestFilesAreWrittenReplacedAndRemoved(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	client := newClient(t, configFor(openssh.Start(t)))
	dir := filepath.Join(t.TempDir(), "it's a $(dir)", "snippets")
	large := strings.Repeat("0123456789abcde\n", 1<<16)

	must(t, client.WriteFiles(t.Context(), host, dir, map[string][]byte{"a; b*": []byte(large), "empty": nil}))
	wantFile(t, filepath.Join(dir, "a; b*"), large)
	wantFile(t, filepath.Join(dir, "empty"), "")

	must(t, os.Chmod(filepath.Join(dir, "a; b*"), 0o644))
	must(t, client.WriteFiles(t.Context(), host, dir, map[string][]byte{"a; b*": []byte("short")}))
	wantFile(t, filepath.Join(dir, "a; b*"), "short")

	must(t, client.RemoveFiles(t.Context(), host, dir, "never-there", "a; b*"))
	must(t, client.RemoveFiles(t.Context(), host, filepath.Join(dir, "missing"), "a"))
	wantEntries(t, dir, "empty")
}

func TestFailedWriteKeepsOldFilesAndLeavesNothing(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	for _, refused := range []string{"write", "fsetstat", "setstat", "read", "posix-rename"} {
		t.Run(refused, func(t *testing.T) {
			client := newClient(t, configFor(openssh.Start(t, "Subsystem sftp internal-sftp -P "+refused)))
			old := tempFile(t, "old")
			err := client.WriteFiles(t.Context(), host, filepath.Dir(old), map[string][]byte{"file": []byte("new"), "other": []byte("new")})
			wantProblem(t, err, "Cannot write to "+filepath.Dir(old), "permission denied")
			wantFile(t, old, "old")
			wantEntries(t, filepath.Dir(old), "file")
		})
	}
}

func TestCheckChangesNothingAndFindsWhatWouldFail(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	client, dir := newClient(t, configFor(openssh.Start(t))), t.TempDir()
	must(t, client.Check(t.Context(), host, filepath.Join(dir, "storage", "snippets")))
	wantEntries(t, dir)

	wantProblem(t, client.Check(t.Context(), host, tempFile(t, "")), "not a directory")
	wantProblem(t, check(t, configFor(openssh.Start(t, "Subsystem sftp internal-sftp -R"))), "Cannot write to", "permission denied")
}

func TestNamesCannotLeaveTheDirectory(t *testing.T) {
	if !openssh.Installed(t) {
		return
	}
	server := openssh.Start(t)
	client, dir := newClient(t, configFor(server)), filepath.Join(t.TempDir(), "snippets")
	for _, name := range []string{"", ".", "..", "../x"} {
		for _, err := range []error{
			client.WriteFiles(t.Context(), host, dir, map[string][]byte{name: nil}),
			client.RemoveFiles(t.Context(), host, dir, name),
		} {
			if err == nil || !strings.Contains(err.Error(), "plain file name") {
				t.Errorf("%q: got %v", name, err)
			}
		}
	}
}

func TestParallelCallsShareOneConnectionAndRedialItOnce(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t, "MaxSessions 1")
	client, dir := newClient(t, configFor(server)), filepath.Join(t.TempDir(), "snippets")
	for round := 1; round <= 2; round++ {
		var writers errgroup.Group
		for i := range 25 {
			writers.Go(func() error {
				return client.WriteFiles(t.Context(), host, dir, map[string][]byte{fmt.Sprint(i): fmt.Append(nil, round)})
			})
		}
		must(t, writers.Wait())
		for i := range 25 {
			wantFile(t, filepath.Join(dir, fmt.Sprint(i)), fmt.Sprint(round))
		}
		if got := server.Connections(); got != round {
			t.Errorf("round %d: %d connections so far", round, got)
		}
		server.DropConnections()
	}
}

func TestConnectionOutlivesTheCallThatOpenedIt(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t)
	client, dir := newClient(t, configFor(server)), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	must(t, client.Check(ctx, host, dir))
	cancel()
	if err := client.WriteFiles(ctx, host, dir, map[string][]byte{"a": nil}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
	wantEntries(t, dir)
	wantDelivery(t, client)
	if got := server.Connections(); got != 1 {
		t.Errorf("%d connections, want 1", got)
	}
}
