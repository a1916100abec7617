package cloudinit

import (
	"crypto/sha256"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Unique is something in custom data that only one node may have.
type Unique struct {
	// Kind is as in "host name", and Source says where the data has it, as in "hostname or fqdn".
	Kind, Source string
	// Digest stands for the value, which may be a private key.
	Digest [sha256.Size]byte
}

const (
	hostName = "host name"
	address  = "address"
)

type uniques []Unique

// add leaves out a value that the guest has yet to work out.
func (u *uniques) add(kind, source, value string) {
	if kind == hostName {
		value = strings.ToLower(shortName(value))
	}
	if value = strings.TrimSpace(value); value != "" && !strings.Contains(value, perNode) && !strings.ContainsAny(value, "$%`") {
		*u = append(*u, Unique{kind, source, sha256.Sum256([]byte(value))})
	}
}

// HostName is the Unique of a node that goes by a name.
func HostName(name, source string) []Unique {
	var found uniques
	found.add(hostName, source, name)
	return found
}

var (
	setsHostName = regexp.MustCompile(`(?m)^[ \t]*(?:sudo +)?hostnamectl +(?:--\S+ +)*(?:set-)?hostname +(?:--\S+ +)*["']?([\w.-]+)["']?(?: |;|$)`)
	initiator    = regexp.MustCompile(`(?m)^InitiatorName=(\S+)`)
	// fixedAddress is an address as networkd, NetworkManager, ifcfg files and ifupdown write it.
	fixedAddress = regexp.MustCompile(`(?mi)^[ \t]*(?:address\d*|ip(?:v6)?addr\d*)[ \t=]+["']?([0-9a-f.:]+(?:/\d+)?)`)
	// hostLocal is a device whose address may well be every node's, as for anycast.
	hostLocal = regexp.MustCompile(`(?mi)dummy|(name|device)="?lo\b|^iface lo\S* inet6? static`)
)

// Uniques returns what the custom data gives the guest that no other node may have. A name that the seed overrides is
// not among them.
func (s Seed) Uniques() []Unique {
	var found uniques
	c := s.contents()
	if !s.servesAPool() {
		found.add(hostName, "hostname", scalar(c.configs.last("hostname")))
		found.add(hostName, "fqdn", scalar(c.configs.last("fqdn")))
	}
	for _, key := range items(c.configs.last("ssh_keys")) {
		found.add("SSH host key", "ssh_keys", scalar(key))
	}
	for _, command := range slices.Concat(items(c.configs.last("bootcmd")), items(c.configs.last("runcmd"))) {
		words := []string{scalar(command)}
		for _, word := range items(command) {
			words = append(words, scalar(word))
		}
		c.scripts = append(c.scripts, strings.Join(words, " "))
	}
	for _, script := range c.scripts {
		if !strings.Contains(script, "hostnamectl") { // Far cheaper than the pattern.
			continue
		}
		// Several names are a choice by node.
		if matches := setsHostName.FindAllStringSubmatch(script, 2); len(matches) == 1 {
			found.add(hostName, "hostnamectl", matches[0][1])
		}
	}
	for _, config := range c.configs {
		for _, entry := range items(field(config, "write_files")) {
			text, _ := part{text: scalar(field(entry, "content"))}.content()
			found.addFile(scalar(field(entry, "path")), text)
		}
	}
	for _, document := range c.foreign {
		found.addForeign(document)
	}
	found.addNetwork("network_data", string(s.NetworkData))
	return found
}

func (u *uniques) addFile(name, text string) {
	name = path.Clean(name)
	source := "the file " + name
	switch dir := path.Dir(name); {
	case name == "/etc/hostname":
		u.add(hostName, source, text)
	case name == "/etc/machine-id" && strings.TrimSpace(text) != "uninitialized":
		u.add("machine id", source, text)
	case name == "/etc/nvme/hostnqn", name == "/etc/nvme/hostid":
		u.add("NVMe host name", source, text)
	case name == "/etc/iscsi/initiatorname.iscsi":
		for _, match := range initiator.FindAllStringSubmatch(text, -1) {
			u.add("iSCSI initiator name", source, match[1])
		}
	case strings.HasPrefix(name, "/etc/ssh/ssh_host_") && strings.HasSuffix(name, "_key"):
		u.add("SSH host key", source, text)
	case strings.HasPrefix(name, "/etc/rancher/"):
		documents, _ := parseYAML(text, 0)
		u.add("node name", source, scalar(settings(documents).last("node-name")))
		u.addAddress(source, scalar(settings(documents).last("node-ip")))
	case dir == "/etc/netplan", dir == "/etc/cloud/cloud.cfg.d":
		u.addNetwork(source, text)
	case strings.HasPrefix(name, "/etc/network/interfaces"), strings.HasPrefix(name, "/etc/systemd/network/"),
		dir == "/etc/NetworkManager/system-connections", dir == "/etc/sysconfig/network-scripts":
		if !hostLocal.MatchString(text) {
			for _, match := range fixedAddress.FindAllStringSubmatch(text, -1) {
				u.addAddress(source, match[1])
			}
		}
	}
}

func (u *uniques) addAddress(source, text string) {
	text, _, _ = strings.Cut(text, "/")
	if ip, err := netip.ParseAddr(text); err == nil && ip.IsGlobalUnicast() {
		u.add(address, source, ip.String())
	}
}

// addNetwork reads a network config of either version. It leaves out the devices that reach no other machine.
func (u *uniques) addNetwork(source, text string) {
	documents, _ := parseYAML(text, 0)
	for _, config := range documents {
		if inner := field(config, "network"); inner != nil {
			config = inner
		}
		for _, device := range items(field(config, "config")) {
			for _, subnet := range items(field(device, "subnets")) {
				if scalar(field(device, "name")) != "lo" {
					u.addAddress(source, scalar(field(subnet, "address")))
				}
			}
		}
		for _, kind := range []string{"ethernets", "bonds", "vlans", "bridges"} {
			for _, device := range items(field(config, kind)) {
				isLoopback := device == at(config, kind, "lo") || scalar(at(device, "match", "name")) == "lo"
				if !isLoopback && (kind != "bridges" || len(items(field(device, "interfaces"))) > 0) {
					u.addDevice(source, device)
				}
			}
		}
	}
}

func (u *uniques) addDevice(source string, device *yaml.Node) {
	for _, entry := range items(field(device, "addresses")) {
		if entry.Kind == yaml.MappingNode && len(entry.Content) > 0 { // An address with options.
			entry = entry.Content[0]
		}
		u.addAddress(source, scalar(entry))
	}
	if mac := scalar(field(device, "macaddress")); strings.Contains(mac, ":") {
		u.add("MAC address", source, strings.ToLower(mac))
	}
}

// addForeign reads a document of Talos or Ignition.
func (u *uniques) addForeign(document *yaml.Node) {
	u.add(hostName, "machine.network.hostname", scalar(at(document, "machine", "network", "hostname")))
	if scalar(field(document, "kind")) == "HostnameConfig" {
		u.add(hostName, "HostnameConfig", scalar(field(document, "hostname")))
	}
	for _, device := range items(at(document, "machine", "network", "interfaces")) {
		if scalar(field(device, "interface")) != "lo" && scalar(field(device, "dummy")) != "true" {
			u.addDevice("machine.network.interfaces", device)
		}
	}
	for _, entry := range items(at(document, "storage", "files")) {
		_, data, _ := strings.Cut(scalar(at(entry, "contents", "source")), ",")
		data, _ = url.PathUnescape(data)
		text, _ := part{text: data}.content()
		u.addFile(scalar(field(entry, "path")), text)
	}
}

// SharedByAPool returns what data from Normalize would give every node of a pool, once pve_k8s_bootstrap has rendered it.
func SharedByAPool(data []byte) []Unique {
	return Seed{UserData: WithScripts(data, Script{Name: "pve-k8s-pool", Text: "#!/bin/sh\n"})}.Uniques()
}
