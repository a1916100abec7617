// Package qemu runs the simulator's VMs as real guests, under software emulation, on bridges that the
// caller has made. It needs qemu-system-x86_64, qemu-img, ip, and the right to make tap devices.
package qemu

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

// Hypervisor starts guests, none of which outlives it or this process.
type Hypervisor struct {
	logDir string
	group  *daemon.Group
}

// New makes a hypervisor that appends each guest's serial console to a file in logDir.
func New(logDir string) (*Hypervisor, error) {
	if err := os.MkdirAll(logDir, 0o755); err != nil {
		return nil, err
	}
	group, err := daemon.NewGroup("qemu")
	if err != nil {
		return nil, err
	}
	return &Hypervisor{logDir: logDir, group: group}, nil
}

// Close kills the guests.
func (h *Hypervisor) Close() error { return h.group.Close() }

// Start boots a guest through its firmware, as Proxmox would.
func (h *Hypervisor) Start(hw guest.Hardware) (guest.Machine, error) {
	dir, err := os.MkdirTemp(h.group.Dir, "vm")
	if err != nil {
		return nil, err
	}
	m := &machine{exited: make(chan struct{}), agentSocket: filepath.Join(dir, "agent"), monitorSocket: filepath.Join(dir, "monitor")}
	args, err := m.arguments(hw, filepath.Join(h.logDir, hw.Name+".console.log"))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(makeOverlays(hw), plug(hw)); err != nil {
		return nil, err
	}
	m.cmd = exec.Command("qemu-system-x86_64", args...)
	h.group.Adopt(m.cmd)
	if err := m.start(); err != nil {
		return nil, err
	}
	if hw.Agent {
		if err := m.connectAgent(); err != nil {
			m.Stop()
			return nil, err
		}
	}
	return m, nil
}

func makeOverlays(hw guest.Hardware) error {
	for _, d := range hw.Disks {
		args := []string{"create", "-f", "qcow2"}
		if d.File != "" {
			args = append(args, "-b", d.File, "-F", d.Format)
		}
		if err := run("qemu-img", append(args, d.Overlay, strconv.FormatInt(d.Size, 10))...); err != nil {
			return err
		}
	}
	return nil
}

func tap(hw guest.Hardware, nic guest.NIC) string { return fmt.Sprintf("tap%di%d", hw.ID, nic.Index) }

// plug leaves the taps for the VM's next start. They go with the caller's network namespace.
func plug(hw guest.Hardware) error {
	for _, nic := range hw.NICs {
		name := tap(hw, nic)
		if run("ip", "link", "show", name) != nil {
			if err := run("ip", "tuntap", "add", name, "mode", "tap"); err != nil {
				return err
			}
		}
		if err := run("ip", "link", "set", name, "master", nic.Bridge, "up"); err != nil {
			return err
		}
	}
	return nil
}

func run(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
