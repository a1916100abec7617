// Package seed gets a node's seed to its VM. The seed is the cloud-init (NoCloud) data of the first boot: its
// meta-data, network config, user data and vendor data. It usually holds secrets, such as a join token.
//
// There are three deliveries. Where that is enough, Proxmox generates its own drive. Otherwise an image is uploaded,
// imported as a disk and erased, or snippet files are written over SSH, and lose their secrets once the guest has
// read them (snippets.go). Read deliver.go first.
package seed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/seedupload"
	"terraform-provider-pve/internal/pve/vm"
)

// Service puts nodes' cloud-init data on their hosts, and takes it off again.
type Service struct {
	inventory *inventory.Inventory
	region    func(context.Context) (string, error)
	ssh       func() (*ssh.Client, error)

	resolvers   cache.Answers[string, proxmox.Resolver]
	passwords   cache.Answers[proxmox.VM, string]
	snippetDirs cache.Answers[struct{}, map[string]string]
}

// New returns a Service for one run. It makes no request.
func New(inv *inventory.Inventory, region func(context.Context) (string, error), ssh func() (*ssh.Client, error)) *Service {
	return &Service{inventory: inv, region: region, ssh: ssh}
}

// Delivered is a seed that is on the host, and that the VM's config has yet to name.
type Delivered struct {
	target *schedule.Candidate
	// keys are the settings that do not depend on the VM's drives.
	keys proxmox.Settings
	// upload is the file to import as the seed disk, if that is the delivery.
	upload string
	// Replaced holds the seed disk of an earlier delivery, which this one replaces.
	Replaced []string
}

// Deliver puts the node's seed on its host. nextConfig is the config that the VM will boot with, and initialises
// tells that it is to start a new cluster.
func (s *Service) Deliver(ctx context.Context, m *vm.Machine, desired spec.Node, candidate *schedule.Candidate, nextConfig proxmox.Settings, initialises bool) (*Delivered, error) {
	d := &Delivered{target: candidate, keys: desired.ProxmoxCloudInit(nextConfig)}
	if seed, ok := m.DataDisk(spec.SeedSerial); ok {
		d.Replaced = []string{seed.Volume()}
	}
	delivery := desired.CloudInit.DeliveredBy()
	if delivery == spec.ByProxmox && m.MarkOrZero().Unfinished { // A new clone has the template's password.
		return d, nil
	}
	password, err := s.templatePassword(ctx, candidate.Template, m)
	if delivery == spec.ByProxmox && password != "" {
		d.keys["cipassword"] = password
	}
	if delivery == spec.ByProxmox || err != nil {
		return d, err
	}
	nextConfig = withoutOwnSnippets(desired, nextConfig)
	seed, err := s.seedFor(ctx, desired, m.At, nextConfig)
	if err != nil {
		return d, err
	}
	seed.ClusterInit, seed.TemplateLogin.PasswordHash = initialises, password
	files, err := seed.Render()
	if err != nil {
		return d, err
	}
	if delivery == spec.BySnippet {
		d.keys["cicustom"] = cicustom(desired, nextConfig, candidate.SeedStorage.Name, files)
		return d, s.writeSnippets(ctx, m.At.Host, desired, candidate, files)
	}
	d.keys["cicustom"] = ""
	return d, d.uploadSeed(ctx, m, desired, files)
}

// fileStem begins the name of each of a node's files. It is the same in every run, so that a repeat overwrites
// what an interrupted one left. It is unique, since no cluster's or node's name has an underscore.
func fileStem(node spec.Node) string { return filePrefix + node.Cluster + "_" + node.Name }

const filePrefix = "pve-k8s_"

func uploadTo(desired spec.Node, candidate *schedule.Candidate, host string) seedupload.File {
	return seedupload.File{Host: host, Storage: candidate.SeedStorage.Name, Name: fileStem(desired) + ".raw"}
}

// PlannedUploads lists what a delivery to a host will upload.
func PlannedUploads(desired spec.Node, candidate *schedule.Candidate) seedupload.List {
	if desired.CloudInit.DeliveredBy() != spec.ByDisk {
		return ""
	}
	return seedupload.ListOf(uploadTo(desired, candidate, candidate.Host.Name))
}

func (d *Delivered) uploadSeed(ctx context.Context, m *vm.Machine, desired spec.Node, files cloudinit.Files) error {
	image, err := files.Image()
	if err != nil {
		return err
	}
	upload := uploadTo(desired, d.target, m.At.Host)
	d.upload = upload.Name
	if err := m.Upload(ctx, upload, image); err != nil {
		return fmt.Errorf("uploading the cloud-init data to %s: %w", d.target.SeedStorage.Name, err)
	}
	return nil
}

// Settings returns the settings that attach the seed. They leave the VM with exactly one cidata volume, since a
// guest reads whichever it finds first.
func (d *Delivered) Settings(m *vm.Machine) proxmox.Settings {
	have, want := m.Config.Next, maps.Clone(d.keys)
	drives := have.Drives()
	generated := slices.IndexFunc(drives, proxmox.Drive.IsCloudInit)
	storage := d.target.Storage
	seed, seeded := m.DataDisk(spec.SeedSerial)
	switch {
	case d.upload == "" && seeded:
		want[seed.Slot] = ""
	case d.upload != "" && (!seeded || slices.Contains(d.Replaced, seed.Volume())):
		source := proxmox.ImportVolume(d.target.SeedStorage.Name, d.upload)
		slot := cmp.Or(seed.Slot, freeSlot(have, []string{spec.SeedSlot, "scsi30"}))
		want[slot] = proxmox.NewDisk(storage, "0", spec.SeedSerial).With("format", m.ImportFormat(storage)).With("import-from", source).String()
	}
	if d.upload == "" && generated < 0 {
		want[freeSlot(have, generatedSlots(have))] = storage.Name + ":cloudinit"
	}
	if d.upload != "" && generated >= 0 {
		want[drives[generated].Slot] = ""
	}
	return want
}

// generatedSlots prefers IDE, except under UEFI and on q35, where cloud kernels may see no IDE drive.
func generatedSlots(have proxmox.Settings) []string {
	slots := []string{"ide2", "ide0", "ide1", "ide3", "scsi30"}
	if have["bios"] == "ovmf" || strings.Contains(have["machine"], "q35") {
		slices.Reverse(slots)
	}
	return slots
}

func freeSlot(have proxmox.Settings, slots []string) string {
	return slots[max(slices.IndexFunc(slots, func(slot string) bool { return have[slot] == "" }), 0)]
}
