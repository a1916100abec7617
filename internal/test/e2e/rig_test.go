//go:build e2e

package e2e_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/pvesim/namespaces"
	"terraform-provider-pve/internal/pvesim/qemu"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// rig is a simulated Proxmox whose VMs are real, and the network around it.
type rig struct {
	*testenv.Sim
	guests *guests
	lan    *lan
	mirror *mirror
}

func startRig(t *testing.T) *rig {
	root, err := daemon.ModuleRoot()
	must(t, err)
	requireFreeDisk(t)
	built := filepath.Join(root, ".tools", "e2e")
	logs := filepath.Join(built, "logs", t.Name())
	must(t, os.RemoveAll(logs))
	emulator, err := qemu.New(logs)
	must(t, err)
	t.Cleanup(func() { must(t, emulator.Close()) })
	expectKernelUntouched(t)

	r := &rig{lan: startLAN(t, logs), mirror: startMirror(t, built)}
	r.guests = &guests{
		inNamespaces: namespaces.Hypervisor{Root: filepath.Join(built, "root"), LogDir: logs},
		emulator:     emulator, byName: map[string]*realGuest{},
	}
	r.Sim = testenv.Start(t, testenv.WithHypervisor(r.guests))
	t.Cleanup(func() { r.guests.saveJournals(t, logs) })
	return r
}

// requireFreeDisk fails at once where the guests, which share this machine's disk, would evict their pods and never get Ready.
func requireFreeDisk(t *testing.T) {
	const kubeletPercent, guestsBytes = 15, 8 << 30
	var disk syscall.Statfs_t
	must(t, syscall.Statfs(os.TempDir(), &disk))
	free, needed := disk.Bavail*uint64(disk.Bsize), disk.Blocks*uint64(disk.Bsize)*kubeletPercent/100+guestsBytes
	if free < needed {
		t.Fatalf("%s has %d GiB free, and the guests need %d to stay clear of disk pressure", os.TempDir(), free>>30, needed>>30)
	}
}

// patience is how long a guest may take over one thing. Only a failing test waits that long.
const patience = 10 * time.Minute

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(time.Second)
	}
}

var must = expect.NoError
