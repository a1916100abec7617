package testenv

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

// Each stand-in is built once for all the tests of a binary, since a link takes seconds.
var (
	talosStandIn = buildOnce("talosstandin", "terraform-provider-talos")
	peerStandIn  = buildOnce("standin", "terraform-provider-proxmox")
)

func buildOnce(folder, program string) func() (*daemon.Group, error) {
	return sync.OnceValues(func() (*daemon.Group, error) {
		group, err := daemon.NewGroup("testenv-" + folder)
		if err != nil {
			return nil, err
		}
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(group.Dir, program), "terraform-provider-pve/internal/test/testenv/"+folder)
		if output, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building %s: %w\n%s", folder, err, output)
		}
		return group, nil
	})
}

// AddTalosStandIn lets the configuration use the stand-in for siderolabs/talos.
func (w *Workspace) AddTalosStandIn() {
	w.t.Helper()
	built, err := talosStandIn()
	must(w.t, err)
	w.AddProvider("talos", "siderolabs/talos", built.Dir)
}

// AddPeerStandIn lets the configuration use the stand-in for the VM resources of bpg's provider and Telmate's.
func (w *Workspace) AddPeerStandIn() {
	w.t.Helper()
	built, err := peerStandIn()
	must(w.t, err)
	w.AddProvider("proxmox", "terraform.local/peer/proxmox", built.Dir)
}
