package cloudinit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"terraform-provider-pve/internal/base/problem"
)

// clusterInit is the last line of the meta-data that has it.
const clusterInit = "cluster-init: \"true\"\n"

// emptyConfig asks nothing of cloud-init, and Talos takes it for no configuration.
const emptyConfig = "#cloud-config\n{}\n"

// Seed is what one guest is told at its first boot.
type Seed struct {
	InstanceID, Hostname, ProviderID, Region, Zone, InstanceType string

	// These let one user data text serve a whole pool. PrimaryAddress is empty unless static.
	NodeName, PrimaryMAC, PrimaryAddress, KubernetesVersion string
	// ClusterInit tells a control plane to start its cluster, and not to join it.
	ClusterInit bool

	// Username renames the image's default user, who receives SSHKeys (from ParseSSHKeys). Where they
	// are "" and nil, TemplateLogin has them.
	Username      string
	SSHKeys       []string
	TemplateLogin Login

	// RenewsIdentity has the guest replace the machine id and the other names that its image came with.
	RenewsIdentity bool
	Mounts         []Mount

	// These come from Normalize and NormalizeNetwork. NetworkData replaces NICs and DNS settings.
	UserData, VendorData, NetworkData []byte
	// UserDataTaken and VendorDataTaken tell that the guest reads someone else's snippet in that file's place.
	UserDataTaken, VendorDataTaken bool

	NICs []NIC
	// DNSServers and DNSSearch leave it to DHCP if they are nil, and mean none if they are empty.
	DNSServers, DNSSearch []string
}

// Files are the files of a NoCloud data source. Only VendorData may be empty.
type Files struct {
	MetaData, UserData, VendorData, NetworkConfig []byte
}

type metaData struct {
	InstanceID       quoted   `yaml:"instance-id"`
	LocalHostname    quoted   `yaml:"local-hostname"` // cloud-init's key
	Hostname         quoted   `yaml:"hostname"`       // Talos's key
	ProviderID       quoted   `yaml:"provider-id,omitempty"`
	InstanceType     quoted   `yaml:"instance-type,omitempty"`
	Region           quoted   `yaml:"region,omitempty"`
	AvailabilityZone quoted   `yaml:"availability-zone,omitempty"` // cloud-init's key
	Zone             quoted   `yaml:"zone,omitempty"`              // Talos's key
	PublicKeys       []quoted `yaml:"public-keys,omitempty"`
	NodeName         quoted   `yaml:"node-name,omitempty"`
	PrimaryMAC       quoted   `yaml:"primary-mac,omitempty"`
	PrimaryAddress   quoted   `yaml:"primary-address,omitempty"`
	Version          quoted   `yaml:"kubernetes-version,omitempty"`
}

// Render returns the seed's files. Custom data is never edited, though it may become one part of a MIME message.
func (s Seed) Render() (Files, error) {
	if err := s.checkLogin(); err != nil {
		return Files{}, err
	}
	var (
		files Files
		err   error
	)
	login := s.Login()
	if files.UserData, files.VendorData, err = s.customData(login); err != nil {
		return Files{}, err
	}
	if files.NetworkConfig, err = s.networkConfig(); err != nil {
		return Files{}, err
	}
	files.MetaData, err = marshalYAML(metaData{
		InstanceID:       quoted(s.InstanceID),
		LocalHostname:    quoted(s.Hostname),
		Hostname:         quoted(s.Hostname),
		ProviderID:       quoted(s.ProviderID),
		InstanceType:     quoted(s.InstanceType),
		Region:           quoted(s.Region),
		AvailabilityZone: quoted(s.Zone),
		Zone:             quoted(s.Zone),
		PublicKeys:       quoteAll(login.SSHKeys),
		NodeName:         quoted(s.NodeName),
		PrimaryMAC:       quoted(s.PrimaryMAC),
		PrimaryAddress:   quoted(s.PrimaryAddress),
		Version:          quoted(s.KubernetesVersion),
	})
	if err != nil {
		return Files{}, err
	}
	if s.ClusterInit {
		files.MetaData = append(files.MetaData, clusterInit...)
	}
	return files, files.checkSizes()
}

func (f Files) checkSizes() error {
	switch {
	case len(f.UserData) > MaxFileSize:
		return tooLarge("cloud_init.user_data")
	case len(f.VendorData) > MaxFileSize:
		return tooLarge("cloud_init.vendor_data")
	case len(f.NetworkConfig) > MaxFileSize:
		return tooLarge("cloud_init.network_data")
	case len(f.MetaData) > MaxFileSize:
		return tooLarge("cloud_init.ssh_keys")
	case len(f.UserData)+len(f.VendorData)+len(f.NetworkConfig)+len(f.MetaData) > 3*MaxFileSize:
		return tooLarge("cloud_init") // Proxmox's limit on the sum.
	}
	return nil
}

// WithoutSecrets returns what a later cold start may read. The instance id is the same, so the
// guest does not repeat its first boot, and could not start a second cluster if it did.
func (f Files) WithoutSecrets() Files {
	f.MetaData = bytes.TrimSuffix(f.MetaData, []byte(clusterInit))
	f.UserData = []byte(emptyConfig)
	if len(f.VendorData) > 0 {
		f.VendorData = []byte(emptyConfig)
	}
	return f
}

const (
	sectorSize = 2048
	// diskAlignment is the unit in which ZFS and RBD size a volume. LVM rounds up by itself.
	diskAlignment = 1 << 20
)

// Image returns an ISO 9660 volume labelled cidata, with Rock Ridge names, sized for import as a
// raw disk. Two images of the same files differ only in their time stamps.
func (f Files) Image() ([]byte, error) {
	image, err := f.image()
	if err != nil {
		return nil, problem.New("The cloud-init disk cannot be built",
			"%w. Check that %s is writable and has room, or set TMPDIR.", err, os.TempDir())
	}
	return append(image, make([]byte, diskAlignment-len(image)%diskAlignment)...), nil
}

// image works in a directory that only this user can read, because the library takes its input
// from files.
func (f Files) image() (image []byte, err error) {
	private, err := os.MkdirTemp("", "pve-cidata-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(private)) }()
	content := filepath.Join(private, "content")
	if err := f.writeTo(content); err != nil {
		return nil, err
	}
	out, err := os.Create(filepath.Join(private, "image"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	volume, err := iso9660.Create(file.New(out, false), 0, 0, sectorSize, content)
	if err != nil {
		return nil, err
	}
	// The standard pads the label with spaces; the library would leave NULs.
	label := fmt.Sprintf("%-32s", "cidata")
	if err := volume.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: label}); err != nil {
		return nil, err
	}
	return os.ReadFile(out.Name())
}

func (f Files) writeTo(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	files := map[string][]byte{"meta-data": f.MetaData, "user-data": f.UserData, "network-config": f.NetworkConfig}
	if len(f.VendorData) > 0 {
		files["vendor-data"] = f.VendorData
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
