// Package qemu runs the simulator's VMs as real guests, under software emulation, on bridges that the
// caller has made. It needs qemu-system-x86_64, qemu-img, ip, and the right to make tap devices.
// A guest with UEFI also needs Debian's ovmf, and one with a TPM swtpm and swtpm-tools.
package qemu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/pvesim/qmp"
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
	if m.tpm, err = startTPM(h.group, dir, hw); err != nil {
		return nil, err
	}
	m.cmd = exec.Command("qemu-system-x86_64", slices.Concat(firmwareArguments(hw), m.tpm.arguments(), args)...)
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

func makeOverlays(hw guest.Hardware) (err error) {
	for _, d := range hw.Disks {
		if d.Bus == efiBus {
			if d, err = asEFIDisk(d, hw.Firmware); err != nil {
				return err
			}
		}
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

const pingTimeout = 3 * time.Second

type machine struct {
	cmd                        *exec.Cmd
	exited                     chan struct{}
	agentSocket, monitorSocket string
	agent                      *qmp.Agent // nil when the VM has no port for one
	tpm                        *tpm       // nil when it has none
}

// start returns when QEMU has accepted its arguments.
func (m *machine) start() error {
	var output bytes.Buffer
	m.cmd.Stdout, m.cmd.Stderr = &output, &output
	if err := m.cmd.Start(); err != nil {
		m.tpm.stop()
		return err
	}
	go func() {
		_ = m.cmd.Wait() // To Proxmox, a guest that crashed has merely stopped.
		m.tpm.stop()
		close(m.exited)
	}()
	for qmp.Monitor(context.Background(), m.monitorSocket, "query-status") != nil {
		select {
		case <-m.exited:
			return fmt.Errorf("QEMU exited with code %d: %s", m.cmd.ProcessState.ExitCode(), &output)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

func (m *machine) connectAgent() error {
	conn, err := net.Dial("unix", m.agentSocket)
	if err != nil {
		return err
	}
	m.agent = qmp.NewAgent(conn)
	go func() {
		<-m.exited
		_ = conn.Close()
	}()
	return nil
}

func (m *machine) Agent(ctx context.Context, command string, arguments any) (json.RawMessage, error) {
	if m.agent == nil {
		return nil, errors.New("the VM has no port for a guest agent")
	}
	return m.agent.Call(ctx, command, arguments)
}

func (m *machine) Exited() <-chan struct{} { return m.exited }

// Stop cuts the power. Unlike SIGKILL, SIGTERM lets QEMU write its caches to the overlays.
func (m *machine) Stop() {
	_ = m.cmd.Process.Signal(syscall.SIGTERM) // It fails only when QEMU has already ended.
	<-m.exited
}

// Shutdown asks through the agent where one answers, and otherwise presses the power button.
func (m *machine) Shutdown(ctx context.Context) error {
	ping, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if m.agent != nil && m.agent.Shutdown(ping) == nil {
		return nil
	}
	return qmp.Monitor(ctx, m.monitorSocket, "system_powerdown")
}

// escape keeps a value in one of QEMU's comma-separated lists.
func escape(value string) string { return strings.ReplaceAll(value, ",", ",,") }

func (m *machine) arguments(hw guest.Hardware, console string) ([]string, error) {
	args := []string{
		"-nodefaults", "-display", "none", "-accel", "tcg",
		// Proxmox's x86-64-v2-AES, and pclmulqdq, which Linux takes to come with AES.
		"-cpu", "qemu64,+aes,+pclmulqdq,+popcnt,+pni,+sse4.1,+sse4.2,+ssse3",
		"-smp", strconv.Itoa(hw.Cores), "-m", strconv.Itoa(hw.MemoryMiB),
		"-smbios", "type=1,uuid=" + hw.UUID + ",serial=" + escape(hw.Serial),
		"-chardev", "file,id=console,append=on,path=" + escape(console), "-serial", "chardev:console",
		"-qmp", "unix:" + escape(m.monitorSocket) + ",server=on,wait=off",
		"-device", "VGA", "-device", "virtio-scsi-pci,id=scsi",
	}
	if hw.Agent {
		args = append(args, "-chardev", "socket,id=agent,server=on,wait=off,path="+escape(m.agentSocket),
			"-device", "virtio-serial", "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0")
	}
	for _, d := range hw.Disks {
		id := d.Bus + strconv.Itoa(d.Index)
		var device string
		switch {
		case d.Bus == efiBus || d.Bus == tpmBus:
			continue
		case d.Bus == "scsi" && d.CD:
			device = fmt.Sprintf("scsi-cd,bus=scsi.0,lun=%d", d.Index)
		case d.Bus == "scsi":
			device = fmt.Sprintf("scsi-hd,bus=scsi.0,lun=%d", d.Index)
		case d.Bus == "ide" && d.CD && hw.Firmware.Q35: // Each of its AHCI ports takes one drive.
			device = fmt.Sprintf("ide-cd,bus=ide.%d,unit=0", d.Index/2+d.Index%2*2)
		case d.Bus == "ide" && d.CD:
			device = fmt.Sprintf("ide-cd,bus=ide.%d,unit=%d", d.Index/2, d.Index%2)
		case d.Bus == "virtio":
			device = "virtio-blk-pci"
		default:
			return nil, fmt.Errorf("%s: real guests have only scsi and virtio disks, and scsi and ide CDs", id)
		}
		if d.BootOrder > 0 {
			device += fmt.Sprintf(",bootindex=%d", d.BootOrder)
		}
		args = append(args, "-drive", "if=none,format=qcow2,cache=unsafe,id="+id+",file="+escape(d.Overlay), "-device", device+",drive="+id)
	}
	for _, nic := range hw.NICs {
		id := "net" + strconv.Itoa(nic.Index)
		// The slot gives the guest the names that it has on Proxmox, from ens18.
		args = append(args, "-netdev", "tap,script=no,downscript=no,id="+id+",ifname="+tap(hw, nic),
			"-device", fmt.Sprintf("virtio-net-pci,romfile=,netdev=%s,mac=%s,addr=%#x", id, nic.MAC, 18+nic.Index))
	}
	return args, nil
}
