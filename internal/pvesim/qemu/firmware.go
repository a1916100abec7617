package qemu

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

// ovmfDir is where Debian's ovmf has the files that Proxmox's pve-edk2-firmware has under the same names.
const ovmfDir = "/usr/share/OVMF"

const efiBus, tpmBus = "efidisk", "tpmstate"

func findDisk(hw guest.Hardware, bus string) (guest.Disk, bool) {
	if i := slices.IndexFunc(hw.Disks, func(d guest.Disk) bool { return d.Bus == bus }); i >= 0 {
		return hw.Disks[i], true
	}
	return guest.Disk{}, false
}

// ovmfFiles chooses the firmware and its first variables as Proxmox does. Only q35 gets the build that needs SMM.
func ovmfFiles(f guest.Firmware) (code, variables string) {
	code, variables = "OVMF_CODE.fd", "OVMF_VARS.fd"
	if f.LargeEFI {
		code, variables = "OVMF_CODE_4M.fd", "OVMF_VARS_4M.fd"
		if f.Q35 {
			code = "OVMF_CODE_4M.secboot.fd"
		}
		if f.EnrolledKeys {
			variables = "OVMF_VARS_4M.ms.fd"
		}
	}
	return filepath.Join(ovmfDir, code), filepath.Join(ovmfDir, variables)
}

// asEFIDisk fills a new EFI disk, and cuts off what a storage has rounded it up by.
func asEFIDisk(d guest.Disk, f guest.Firmware) (guest.Disk, error) {
	_, variables := ovmfFiles(f)
	info, err := os.Stat(variables)
	if err != nil {
		return d, err
	}
	if d.Size = info.Size(); d.File == "" {
		d.File, d.Format = variables, "raw"
	}
	return d, nil
}

func firmwareArguments(hw guest.Hardware) []string {
	args := []string{"-machine", "pc"}
	if hw.Firmware.Q35 {
		args = []string{"-machine", "q35"}
	}
	if !hw.Firmware.UEFI {
		return args
	}
	code, variables := ovmfFiles(hw.Firmware)
	flash := "format=raw,snapshot=on,file=" + escape(variables) // Without an EFI disk, they last for this boot.
	if d, ok := findDisk(hw, efiBus); ok {
		flash = "format=qcow2,cache=unsafe,file=" + escape(d.Overlay)
	}
	return append(args, "-drive", "if=pflash,unit=0,format=raw,readonly=on,file="+escape(code), "-drive", "if=pflash,unit=1,"+flash)
}

// tpm is a running swtpm. It reads no qcow2, so it works on a raw copy of its disk.
type tpm struct {
	cmd                    *exec.Cmd
	exited                 chan struct{}
	socket, state, overlay string
}

// startTPM returns nil for a VM without one. As on Proxmox, a blank state gets its keys now, and any other is kept.
func startTPM(group *daemon.Group, dir string, hw guest.Hardware) (*tpm, error) {
	d, ok := findDisk(hw, tpmBus)
	if !ok {
		return nil, nil
	}
	t := &tpm{exited: make(chan struct{}), socket: filepath.Join(dir, "tpm"), state: filepath.Join(dir, "tpm.raw"), overlay: d.Overlay}
	// Proxmox also has the host's own CA certify the keys, which would write outside the test's directory.
	setup := []string{"--tpmstate", "file://" + t.state, "--createek", "--lock-nvram", "--not-overwrite", "--config", os.DevNull}
	serve := []string{"socket", "--tpmstate", "backend-uri=file://" + t.state, "--ctrl", "type=unixio,path=" + t.socket, "--terminate"}
	if hw.Firmware.TPM2 {
		setup, serve = append(setup, "--tpm2", "--ecc"), append(serve, "--tpm2")
	}
	if err := errors.Join(run("qemu-img", "convert", "-O", "raw", d.Overlay, t.state), run("swtpm_setup", setup...)); err != nil {
		return nil, err
	}
	t.cmd = exec.Command("swtpm", serve...)
	group.Adopt(t.cmd)
	if err := t.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = t.cmd.Wait()
		close(t.exited)
	}()
	for {
		if _, err := os.Stat(t.socket); err == nil {
			return t, nil
		}
		select {
		case <-t.exited:
			return nil, fmt.Errorf("swtpm exited with code %d", t.cmd.ProcessState.ExitCode())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (t *tpm) arguments() []string {
	if t == nil {
		return nil
	}
	return []string{"-chardev", "socket,id=tpm,path=" + escape(t.socket), "-tpmdev", "emulator,id=tpm,chardev=tpm", "-device", "tpm-tis,tpmdev=tpm"}
}

// stop writes the state back to its disk. If that fails, the overlay goes, so that the next start fails and does
// not make a new TPM unnoticed.
func (t *tpm) stop() {
	if t == nil {
		return
	}
	_ = t.cmd.Process.Kill() // It fails only when swtpm has ended with QEMU.
	<-t.exited
	if run("qemu-img", "convert", "-O", "qcow2", t.state, t.overlay) != nil {
		_ = os.Remove(t.overlay)
	}
}
