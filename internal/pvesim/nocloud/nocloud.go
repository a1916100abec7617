// Package nocloud reads a NoCloud seed the way a guest's cloud-init does.
package nocloud

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net"
	"net/mail"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"go.yaml.in/yaml/v3"
)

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

// readCloudConfig merges the parts of a MIME message, of which a later one wins.
func readCloudConfig(data []byte) (id identity) {
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, _ = io.ReadAll(reader)
	}
	for _, part := range mimeParts(data) {
		if bytes.HasPrefix(bytes.TrimSpace(part), []byte("#cloud-config")) {
			next := readIdentity(part)
			id.Hostname, id.FQDN = cmp.Or(next.Hostname, id.Hostname), cmp.Or(next.FQDN, id.FQDN)
		}
	}
	return id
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

// Prepares tells that the vendor data is the script which prepares a template. Such a guest joins no cluster.
func Prepares(vendorData []byte) bool {
	return bytes.Contains(vendorData, []byte("#!/bin/sh\n# pve-k8s: prepare a template\n"))
}

var failingScript = regexp.MustCompile(`(?s)^#!.*\nexit [1-9]\d*\s*$`)

// hostnameAfterPreparing is the host name which that script ends with. No user data runs here, so only a script
// whose last line is a failing exit is taken to fail.
func (f Files) hostnameAfterPreparing() string {
	if failingScript.Match(f.UserData) {
		return "pve-k8s-failed-scripts-user"
	}
	return "pve-k8s-prepared"
}

// Reports tells that first-boot data carries the program which reports on it through the guest agent.
func Reports(data []byte) bool { return bytes.Contains(data, []byte("pve-k8s/report.py")) }

// Mounts returns, by device, where the cloud-configs in some user data mount it.
func Mounts(userData []byte) map[string]string {
	mounts := map[string]string{}
	for _, document := range mimeParts(userData) {
		var config struct{ Mounts [][]string }
		if !bytes.HasPrefix(document, []byte("#cloud-config")) || yaml.Unmarshal(document, &config) != nil {
			continue
		}
		for _, entry := range config.Mounts {
			if len(entry) > 1 {
				mounts[entry[0]] = entry[1]
			}
		}
	}
	return mounts
}

// mimeParts returns the leaves of a multipart message, and any other data as it is.
func mimeParts(data []byte) [][]byte {
	message, err := mail.ReadMessage(bytes.NewReader(data))
	if err != nil || !strings.HasPrefix(message.Header.Get("Content-Type"), "multipart/") {
		return [][]byte{data}
	}
	return leaves(message.Header.Get, message.Body)
}

func leaves(header func(string) string, body io.Reader) (parts [][]byte) {
	mediaType, parameters, _ := mime.ParseMediaType(header("Content-Type"))
	if !strings.HasPrefix(mediaType, "multipart/") {
		if header("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, body)
		}
		text, _ := io.ReadAll(body)
		return [][]byte{text}
	}
	for reader := multipart.NewReader(body, parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if err != nil {
			return parts
		}
		parts = append(parts, leaves(part.Header.Get, part)...)
	}
}

// Link is how the guest sets up one NIC.
type Link struct {
	Name         string
	Static       []netip.Prefix
	DHCP4, Auto6 bool // Auto6 stands for both DHCPv6 and SLAAC
}

type network struct {
	Network *network `yaml:"network"`
	Version int      `yaml:"version"`
	Config  []struct {
		Type    string   `yaml:"type"`
		Name    string   `yaml:"name"`
		MAC     string   `yaml:"mac_address"`
		Subnets []subnet `yaml:"subnets"`
	} `yaml:"config"`
	Ethernets map[string]ethernet `yaml:"ethernets"`
}

type subnet struct {
	Type    string `yaml:"type"`
	Address string `yaml:"address"`
	Netmask string `yaml:"netmask"`
}

type ethernet struct {
	Match struct {
		MAC  string `yaml:"macaddress"`
		Name string `yaml:"name"`
	} `yaml:"match"`
	SetName   string   `yaml:"set-name"`
	Addresses []string `yaml:"addresses"`
	DHCP4     bool     `yaml:"dhcp4"`
	DHCP6     bool     `yaml:"dhcp6"`
	AcceptRA  bool     `yaml:"accept-ra"`
}

// Configure applies a network-config of version 1 or 2 to the NIC that the kernel named so. Without
// a usable config, cloud-init falls back to DHCP on the first NIC.
func Configure(config []byte, name, mac string, first bool) Link {
	var n network
	if yaml.Unmarshal(config, &n) == nil && n.Network != nil {
		n = *n.Network
	}
	switch n.Version {
	case 1:
		return n.version1(name, mac)
	case 2:
		return n.version2(name, mac)
	}
	return Link{Name: name, DHCP4: first}
}

func (n network) version1(name, mac string) Link {
	link := Link{Name: name}
	for _, entry := range n.Config {
		matches := strings.EqualFold(entry.MAC, mac) || (entry.MAC == "" && entry.Name == name)
		if entry.Type != "physical" || !matches {
			continue
		}
		link.Name = cmp.Or(entry.Name, name)
		for _, s := range entry.Subnets {
			switch s.Type {
			case "dhcp", "dhcp4":
				link.DHCP4 = true
			case "dhcp6", "ipv6_slaac", "ipv6_dhcpv6-stateful", "ipv6_dhcpv6-stateless":
				link.Auto6 = true
			case "static", "static6":
				link.add(s.Address, s.Netmask)
			}
		}
	}
	return link
}

func (n network) version2(name, mac string) Link {
	for _, id := range slices.Sorted(maps.Keys(n.Ethernets)) {
		e := n.Ethernets[id]
		byName, _ := path.Match(cmp.Or(e.Match.Name, id), name)
		if strings.EqualFold(e.Match.MAC, mac) || (e.Match.MAC == "" && byName) {
			link := Link{Name: cmp.Or(e.SetName, name), DHCP4: e.DHCP4, Auto6: e.DHCP6 || e.AcceptRA}
			for _, address := range e.Addresses {
				link.add(address, "")
			}
			return link
		}
	}
	return Link{Name: name}
}

func (l *Link) add(address, netmask string) {
	if prefix, err := netip.ParsePrefix(address); err == nil {
		l.Static = append(l.Static, prefix)
		return
	}
	ip, err := netip.ParseAddr(address)
	mask, maskErr := netip.ParseAddr(netmask)
	if bits, _ := net.IPMask(mask.AsSlice()).Size(); err == nil && maskErr == nil && bits <= ip.BitLen() {
		l.Static = append(l.Static, netip.PrefixFrom(ip, bits))
	}
}
