package pvesim_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/test/testenv/await"
)

// recorder stands for QEMU, which only `make e2e` runs.
type recorder chan *machine

type machine struct {
	guest.Hardware
	exited chan struct{}
	once   sync.Once
}

func (r recorder) Start(hw guest.Hardware) (guest.Machine, error) {
	m := &machine{Hardware: hw, exited: make(chan struct{})}
	r <- m
	return m, nil
}

func (m *machine) Agent(_ context.Context, command string, _ any) (json.RawMessage, error) {
	return json.Marshal(command)
}
func (m *machine) Shutdown(context.Context) error { m.Stop(); return nil }
func (m *machine) Stop()                          { m.once.Do(func() { close(m.exited) }) }
func (m *machine) Exited() <-chan struct{}        { return m.exited }

func TestARealGuestGetsTheUploadedBytesAndKeepsItsWrites(t *testing.T) {
	started := make(recorder, 1)
	c := start(t, pvesim.Options{Hypervisor: started})
	c.upload("seed.raw", []byte("as uploaded"))
	c.must("POST /nodes/pve1/qemu/9002/clone", "newid=100", "full=1")
	c.must("POST "+vm100+"/config", "virtio15=local-lvm:0,import-from=local:import/seed.raw", "agent=1", "boot=order=scsi0",
		"net0=virtio=BC:24:11:00:00:01,bridge=vmbr0", "smbios1=uuid=11111111-2222-3333-4444-555555555555,base64=1,serial=aD1h")
	c.must("POST " + vm100 + "/status/start")
	first := <-started
	seed, err := os.ReadFile(first.Disks[1].File)
	contains(t, fmt.Sprintln(string(seed), err, first.UUID, first.Serial, first.NICs, first.Disks[0].BootOrder, first.Disks[1].BootOrder),
		"as uploaded <nil> 11111111-2222-3333-4444-555555555555 h=a [{0 bc:24:11:00:00:01 vmbr0}] 1 0")
	contains(t, c.call("GET "+vm100+"/agent/get-host-name"), `"result":"guest-get-host-name"`)

	c.must("POST " + vm100 + "/status/shutdown")
	c.must("POST " + vm100 + "/template")
	c.must("POST "+vm100+"/clone", "newid=101")
	c.must("POST /nodes/pve1/qemu/101/status/start")
	clone := <-started
	if got, written := clone.Disks[0], first.Disks[0].Overlay; got.File != written || got.Overlay == written {
		t.Errorf("the clone has %+v, and its template wrote to %s", got, written)
	}

	clone.Stop()
	await.For(t, "the guest to stop", func() bool { _, up := c.Guest(101); return !up })
}
