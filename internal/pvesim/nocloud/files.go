// Package nocloud reads a NoCloud seed the way a guest's cloud-init does.
package nocloud

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"strings"
	"testing/fstest"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"go.yaml.in/yaml/v3"
)

// Files is a seed.
type Files struct{ MetaData, UserData, VendorData, NetworkConfig []byte }

// ReadImage finds a seed in a volume: an ISO 9660 filesystem labelled cidata, which holds both
// meta-data and user-data.
func ReadImage(volume []byte) (Files, bool) {
	// The library panics on some images, which then count as holding no seed.
	defer func() { _ = recover() }()
	volumeFile, err := fstest.MapFS{"volume": {Data: volume}}.Open("volume")
	if err != nil {
		return Files{}, false
	}
	// Like Linux, this reader takes Rock Ridge names under each of the standard's identifiers.
	image, err := iso9660.Read(file.New(volumeFile, true), int64(len(volume)), 0, 0)
	if err != nil || !strings.EqualFold(strings.TrimRight(image.Label(), " \x00"), "cidata") {
		return Files{}, false
	}
	children, err := image.ReadDir(".")
	if err != nil {
		return Files{}, false
	}
	found := map[string][]byte{}
	for _, child := range children {
		if child.IsDir() {
			continue
		}
		// Linux shows plain ISO 9660 names in lower case.
		if found[strings.ToLower(child.Name())], err = image.ReadFile(child.Name()); err != nil {
			return Files{}, false
		}
	}
	files := Files{found["meta-data"], found["user-data"], found["vendor-data"], found["network-config"]}
	return files, files.MetaData != nil && files.UserData != nil
}

type identity struct {
	InstanceID    string `yaml:"instance-id"`
	LocalHostname string `yaml:"local-hostname"`
	Hostname      string `yaml:"hostname"`
	FQDN          string `yaml:"fqdn"`
}

// readIdentity yields nothing for a broken document, as cloud-init carries on without it.
func readIdentity(document []byte) identity {
	var id identity
	if yaml.Unmarshal(document, &id) != nil {
		return identity{}
	}
	return id
}

func readCloudConfig(data []byte) identity {
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, _ = io.ReadAll(reader)
	}
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("#cloud-config")) {
		return identity{}
	}
	return readIdentity(data)
}

// InstanceID tells boots apart: a new one makes the guest set itself up again.
func (f Files) InstanceID() string { return cmp.Or(readIdentity(f.MetaData).InstanceID, "nocloud") }

// Hostname is the short name that the seed gives the guest, or "".
func (f Files) Hostname() string {
	if Prepares(f.VendorData) {
		return f.hostnameAfterPreparing()
	}
	user, vendor, meta := readCloudConfig(f.UserData), readCloudConfig(f.VendorData), readIdentity(f.MetaData)
	name := cmp.Or(user.Hostname, vendor.Hostname, user.FQDN, vendor.FQDN, meta.LocalHostname, meta.Hostname)
	short, _, _ := strings.Cut(name, ".")
	return short
}
