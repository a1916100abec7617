package template

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/guestreport"
	"terraform-provider-pve/internal/pve/seedupload"
)

//go:embed prepare.sh
var prepareScript string

// vendorData is ours, so that the user's own data stays as it is.
func (p *Preparation) vendorData() []byte {
	var files strings.Builder
	programs := guestreport.Programs()
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		fmt.Fprintf(&files, "unpack %s <<'END_OF_FILE'\n%sEND_OF_FILE\n", name, programs[name])
	}
	script := strings.Replace(prepareScript, "# FILES\n", files.String(), 1)
	if p.Proxy == nil {
		return []byte(script)
	}
	return cloudinit.WithScripts(nil,
		cloudinit.Script{Name: "pve-k8s-prepare-proxy", Text: p.Proxy.Script(), When: cloudinit.Boothook},
		cloudinit.Script{Name: "pve-k8s-prepare", Text: script})
}

// withoutSecrets is for what the guest reports, where a package manager may have quoted its proxy.
func (p *Preparation) withoutSecrets(text string) string {
	if p.Proxy == nil {
		return text
	}
	for _, server := range []webproxy.Server{p.Proxy.HTTP, p.Proxy.HTTPS} {
		if server.Password != "" {
			text = strings.NewReplacer(server.URL(), server.Address, ":"+server.Password+"@", "@").Replace(text)
		}
	}
	return text
}

// The guest reports the result of its preparation by its host name.
const (
	preparing    = "pve-k8s-preparing"
	prepared     = "pve-k8s-prepared"
	failedPrefix = "pve-k8s-failed-"
)

const (
	seedSlot      = "virtio15"
	seedFile      = "seed.raw"
	shutdownGrace = 3 * time.Minute
)

// prepare boots the VM, and ends with it stopped and the seed disk gone.
func (b *build) prepare(ctx context.Context, c replica, fileStorage string) error {
	at := c.VM
	if err := b.attachSeed(ctx, c, fileStorage); err != nil {
		return err
	}
	// This boot has EFI variables of its own and no TPM, so that it leaves the clones nothing to share.
	firmware := b.spec.Firmware
	firmware.TPM = false
	efiDisk, err := b.firmwareDrives(ctx, c, firmware)
	if err == nil && len(efiDisk) > 0 {
		err = c.configure(ctx, efiDisk)
	}
	if err != nil {
		return fmt.Errorf("giving VM %d an EFI disk: %w", at.ID, err)
	}
	tflog.Info(ctx, "Booting the template to prepare it", map[string]any{"vm_id": at.ID, "host": at.Host})
	if err := c.write(ctx, func(now replica) error { return b.api.Start(ctx, now.VM) }); err != nil {
		return fmt.Errorf("starting VM %d to prepare it: %w", at.ID, err)
	}
	at = c.machine.At
	if report, err := b.awaitPrepared(ctx, at); err != nil {
		advice := "Set prepare.keep_on_failure to look at /var/log/cloud-init-output.log in it."
		if b.spec.Prepare.KeepOnFailure {
			b.made = slices.DeleteFunc(b.made, func(made proxmox.VM) bool { return made.ID == at.ID })
			advice = "It is kept until the next apply: see /var/log/cloud-init-output.log in it."
		}
		return problem.At("prepare", "The preparation of "+b.spec.Name+" failed", "VM %d on %s: %w. %s%s", at.ID, at.Host, err, advice, b.spec.Prepare.withoutSecrets(report.Tail()))
	}
	if err := c.write(ctx, func(now replica) error { return b.api.Shutdown(ctx, now.VM, shutdownGrace) }); err != nil {
		return fmt.Errorf("shutting VM %d down: %w", at.ID, err)
	}
	// The first request detaches a disk, and the second frees it.
	slots := []string{seedSlot, "unused0"}
	if firmware.UEFI {
		slots = append(slots, efiSlot, "unused0")
	}
	for _, slot := range slots {
		if err := c.configure(ctx, proxmox.Settings{slot: ""}); err != nil {
			return fmt.Errorf("removing the preparation's disks from VM %d: %w", at.ID, err)
		}
	}
	return nil
}

func (b *build) attachSeed(ctx context.Context, c replica, storage string) error {
	seed, err := b.seed(ctx, c)
	if err != nil {
		return err
	}
	upload := seedupload.File{Host: c.Host, Storage: storage, Name: filePrefix(b.spec.Name) + seedFile}
	defer b.uploads.Erase(ctx, b.api, "")
	if err = b.uploads.Send(ctx, b.api, upload, seed); err == nil {
		err = c.configure(ctx, proxmox.Settings{seedSlot: b.spec.Storage + ":0,import-from=" + upload.Volume()})
	}
	if err != nil {
		return fmt.Errorf("giving VM %d its cloud-init data: %w", c.ID, err)
	}
	return nil
}

func (b *build) seed(ctx context.Context, c replica) ([]byte, error) {
	if err := c.reload(ctx); err != nil {
		return nil, err
	}
	p := b.spec.Prepare
	nic := cloudinit.NIC{MAC: c.settings.NIC(0).MAC(), Address: cmp.Or(p.Address, "dhcp"), Gateway: p.Gateway}
	seed := cloudinit.Seed{
		InstanceID: c.settings.UUID(), Hostname: preparing, UserData: p.UserData, VendorData: p.vendorData(),
		NICs: []cloudinit.NIC{nic}, DNSServers: p.DNS,
	}
	if nic.Address != "dhcp" && len(p.DNS) == 0 {
		resolver, err := b.api.Resolver(ctx, c.Host)
		if err != nil {
			return nil, problem.At("prepare.dns", "The preparation has no DNS server",
				"Its address is static, and the resolver of %s could not be read (%w). Set prepare.dns.", c.Host, err)
		}
		seed.DNSServers = resolver.Servers
	}
	files, err := seed.Render()
	if err != nil {
		return nil, err
	}
	return files.Image()
}

// awaitPrepared waits until the guest itself reports success, since a VM that powers off may have done so for any
// reason. It also returns the guest's last report.
func (b *build) awaitPrepared(ctx context.Context, at proxmox.VM) (report guestreport.Report, err error) {
	defer wait.PauseTimeout(ctx)()
	ctx, cancel := wait.WithTimeout(ctx, b.spec.Prepare.Timeout, "prepare.timeout")
	defer cancel()
	progress := "its guest agent never answered; the image needs cloud-init, systemd and a working network"
	err = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		var name string
		id, variant, err := b.api.GuestVariant(ctx, at)
		if err == nil {
			report = guestreport.Parse(id, variant)
			name, err = b.api.GuestHostname(ctx, at)
		}
		switch step, failed := strings.CutPrefix(name, failedPrefix); {
		case report.State == guestreport.Failed:
			return false, errors.New(strings.TrimSuffix(report.Cause, "."))
		case failed:
			return false, fmt.Errorf("the guest reports a failure in %.50q", step)
		case proxmox.Says(err, fmt.Sprintf("VM %d is not running", at.ID)):
			return false, errors.New("it powered off before it was done, as it does when it cannot install qemu-guest-agent")
		case proxmox.IsForbidden(err), proxmox.IsNotOnHost(err):
			return false, err
		case err == nil:
			progress = "cloud-init had not finished"
		}
		return name == prepared, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w, and %s", err, progress)
	}
	return report, err
}
