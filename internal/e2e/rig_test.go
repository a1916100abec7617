//go:build e2e

package e2e_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/pvesim/qemu"
	"terraform-provider-pve/internal/testenv"
	"terraform-provider-pve/internal/testenv/expect"
)

// The guests' gateway is the bridge, which leads nowhere.
const gateway = "10.20.0.1"

// rig is a simulated Proxmox whose VMs are real.
type rig struct {
	*testenv.Sim
	guests                  *qemu.Hypervisor
	logs                    string
	imageURL, imageChecksum string
}

func startRig(t *testing.T) *rig {
	root, err := daemon.ModuleRoot()
	must(t, err)
	r := &rig{logs: filepath.Join(root, ".tools", "e2e", "logs")}
	makeBridge(t)
	must(t, os.RemoveAll(r.logs))
	r.guests, err = qemu.New(r.logs)
	must(t, err)
	t.Cleanup(func() { must(t, r.guests.Close()) })
	r.Sim = testenv.Start(t, testenv.WithHypervisor(r.guests))
	t.Cleanup(func() { r.saveJournals(t) })
	r.serveImage(t, filepath.Join(root, ".tools", "e2e", "node.qcow2"))
	return r
}

func makeBridge(t *testing.T) {
	links, err := net.Interfaces()
	must(t, err)
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 {
			t.Fatalf("%s is up, so this is no new network namespace: run `make e2e`", link.Name)
		}
	}
	ip := exec.Command("ip", "-batch", "-")
	// Without an address of its own, the bridge would change it as taps come and go.
	ip.Stdin = strings.NewReader("link set lo up\nlink add vmbr0 address 02:00:00:00:00:01 type bridge\n" +
		"address add " + gateway + "/24 dev vmbr0\nlink set vmbr0 up\n")
	if output, err := ip.CombinedOutput(); err != nil {
		t.Fatalf("making the bridge: %v: %s", err, output)
	}
}

func (r *rig) serveImage(t *testing.T, path string) {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { http.ServeFile(w, req, path) }))
	t.Cleanup(server.Close)
	r.imageURL, r.imageChecksum = server.URL+"/node.qcow2", fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// shell runs a script in a guest, through its agent.
func (r *rig) shell(t *testing.T, name, script string) string {
	t.Helper()
	machine := r.guests.Running()[r.API.VMNamed(name).ID]
	if machine == nil {
		t.Fatalf("%s is not running", name)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// A question that is asked before the agent has started may be lost.
	eventually(t, "the agent of "+name, func() error {
		ping, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		_, err := machine.Agent(ping, "guest-ping", nil)
		return err
	})
	output, err := machine.Shell(ctx, script)
	if err != nil {
		t.Fatalf("on %s, `%s`: %v\n%s", name, script, err, output)
	}
	return strings.TrimSpace(output)
}

// saveJournals keeps the logs of the guests that a failed test leaves running.
func (r *rig) saveJournals(t *testing.T) {
	for _, machine := range r.guests.Running() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
		output, err := machine.Shell(ctx, "cat /var/log/cloud-init-output.log; journalctl -n 5000; tail -n 50 /var/log/containers/*; true")
		cancel()
		file := filepath.Join(r.logs, machine.Name+".journal.log")
		must(t, os.WriteFile(file, []byte(output), 0o600))
		t.Logf("saved %s (error: %v)", file, err)
	}
}

// patience is how long a guest may take over one thing. Only a failing test waits that long.
const patience = 15 * time.Minute

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(2 * time.Second)
	}
}

var must = expect.NoError
