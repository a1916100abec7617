package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"terraform-provider-pve/internal/test/testenv/executable"
)

// Killable returns a function that sends SIGKILL to the running provider, and spares the CLI.
// That function may be called from any goroutine.
func (w *Workspace) Killable() (kill func() error) {
	w.t.Helper()
	provider, err := plugin()
	must(w.t, err)
	dir := w.t.TempDir()
	pidFile := filepath.Join(dir, "pid")
	launcher := fmt.Sprintf("#!/bin/sh\necho $$ >'%s'\nexec '%s' \"$@\"\n", pidFile, filepath.Join(provider.Dir, providerName))
	must(w.t, executable.Write(filepath.Join(dir, providerName), []byte(launcher), 0o755))

	file := w.Env["TF_CLI_CONFIG_FILE"]
	settings, err := os.ReadFile(file)
	must(w.t, err)
	must(w.t, os.WriteFile(file, []byte(strings.Replace(string(settings), strconv.Quote(provider.Dir), strconv.Quote(dir), 1)), 0o600))
	return func() error {
		text, err := os.ReadFile(pidFile)
		if err != nil {
			return err
		}
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			return err
		}
		return syscall.Kill(pid, syscall.SIGKILL)
	}
}
