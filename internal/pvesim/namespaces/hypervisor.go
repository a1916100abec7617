//go:build linux

package namespaces

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/nocloud"
)

//go:embed boot.sh
var bootScript string

// Hypervisor starts guests, none of which outlives this process.
type Hypervisor struct {
	// Root holds the operating system. It stands for whatever image a boot disk was made from, and is never written.
	Root string
	// LogDir gets each guest's console.
	LogDir string
	// NICPrefix starts the name of each NIC, which its index ends. Empty means eth.
	NICPrefix string
}

func (h Hypervisor) Start(hw guest.Hardware) (guest.Machine, error) {
	disk, err := attachDisks(hw)
	if err != nil {
		return nil, err
	}
	m := &machine{exited: make(chan struct{})}
	if err := h.powerOn(m, hw, disk); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

func (h Hypervisor) powerOn(m *machine, hw guest.Hardware, disk string) error {
	console, err := m.openConsole(filepath.Join(h.LogDir, hw.Name+".console.log"))
	if err != nil {
		return err
	}
	agentPort, err := m.openAgentPort()
	if err != nil {
		return err
	}
	if !hw.Agent {
		agentPort = ""
	}
	cmd := exec.Command("/bin/sh", "-c", bootScript, "boot", h.Root, disk, hw.UUID, console.Name(), agentPort)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	cmd.Stdout, cmd.Stderr = console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
		Pdeathsig:  syscall.SIGKILL,
	}
	// The script waits for a line, so that the guest starts in its cgroups and with its NICs.
	ready, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := m.start(cmd); err != nil {
		return err
	}
	if err := errors.Join(m.enterCgroups(fmt.Sprintf("pvesim-%d-%d", os.Getpid(), cmd.Process.Pid)), m.plug(hw, cmp.Or(h.NICPrefix, "eth"))); err != nil {
		return err
	}
	_, err = fmt.Fprintln(ready)
	return err
}

// plug gives the guest its NICs. They are deleted at once when it stops: the kernel takes
// its time, and meanwhile the old NIC would answer for the address that its successor wants.
func (m *machine) plug(hw guest.Hardware, prefix string) error {
	for _, nic := range hw.NICs {
		name := fmt.Sprintf("veth%di%d", hw.ID, nic.Index)
		err := ip("link", "add", name, "up", "master", nic.Bridge, "type", "veth",
			"peer", "name", prefix+strconv.Itoa(nic.Index), "address", nic.MAC, "netns", strconv.Itoa(m.process.Pid))
		if err != nil {
			return err
		}
		m.atStop(func() { _ = ip("link", "delete", name) }) // The kernel may have been first.
	}
	return nil
}

func ip(args ...string) error {
	if output, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return nil
}

// Written is the directory that holds what the guest has changed of its root.
func Written(hw guest.Hardware) string { return filepath.Join(bootDisk(hw).Overlay, "upper") }

func bootDisk(hw guest.Hardware) guest.Disk {
	for _, disk := range hw.Disks {
		if disk.BootOrder == 1 {
			return disk
		}
	}
	return guest.Disk{}
}

// attachDisks returns the directory that stands for the boot disk, with this boot's seed in it.
func attachDisks(hw guest.Hardware) (string, error) {
	boot := bootDisk(hw)
	if boot.File == "" {
		return "", errors.New("the VM has no boot disk that holds an image")
	}
	if err := carryOver(boot); err != nil {
		return "", err
	}
	seed := filepath.Join(boot.Overlay, "seed")
	if err := errors.Join(os.RemoveAll(seed), os.MkdirAll(seed, 0o700)); err != nil {
		return "", err
	}
	for _, disk := range hw.Disks {
		if disk == boot {
			continue
		}
		if err := unpackSeed(disk, seed); err != nil {
			return "", fmt.Errorf("%s%d: %w", disk.Bus, disk.Index, err)
		}
	}
	return boot.Overlay, nil
}

// carryOver moves what earlier boots wrote. It is not copied, so a clone of a disk that has run fails to start.
func carryOver(boot guest.Disk) error {
	info, err := os.Stat(boot.File)
	if err != nil || !info.IsDir() {
		return err
	}
	return os.Rename(boot.File, boot.Overlay)
}

// unpackSeed does the guest's mounting for it. A seed that was blanked leaves dir empty.
func unpackSeed(disk guest.Disk, dir string) error {
	if disk.File == "" {
		return errors.New("a guest in namespaces can have no data disk")
	}
	if err := os.Link(disk.File, disk.Overlay); err != nil {
		return err
	}
	volume, err := os.ReadFile(disk.File)
	if err != nil {
		return err
	}
	files, _ := nocloud.ReadImage(volume)
	for name, content := range map[string][]byte{
		"meta-data": files.MetaData, "user-data": files.UserData, "vendor-data": files.VendorData, "network-config": files.NetworkConfig,
	} {
		if content != nil {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	return err
}
