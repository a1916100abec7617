// Package talos renders a node's patches to a Talos machine configuration, for Talos 1.12 and
// later. No error of this package quotes the configuration, which holds the cluster's keys.
package talos

import (
	"errors"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/base/yamltext"
	"terraform-provider-pve/internal/distro/routing"
)

// Node is what sets one machine apart. An empty field leaves the base configuration as it is.
type Node struct {
	Hostname string
	// Networks are eth0, eth1…: Talos's nocloud image boots with net.ifnames=0.
	Networks                     []Network
	DNSServers, DNSSearch, NTP   []string
	Endpoint, Issuer, ProviderID string
	PodCIDR, ServiceCIDR         string
	InstallDisk                  string
	Labels                       map[string]string
	// Taints are key=value:Effect or key:Effect.
	Taints                             []string
	ExternalCloudProvider, Schedulable bool
	// External is on the second NIC. RoutingImage runs its routing.
	External     *routing.Spec
	RoutingImage string
}

// Network is one NIC.
type Network struct {
	// Address is a CIDR, "dhcp" or "none". Empty means "dhcp".
	Address, Gateway string
	MTU              int
	// VIP is shared by the control planes. Workers ignore it.
	VIP    string
	Routes []Route
}

// Route leads to a CIDR through a gateway, or over the link itself without one.
type Route struct{ To, Via string }

// Rendered is a node's configuration.
type Rendered struct {
	// Patches are strategic merge patches of one document each. They hold no secret.
	Patches []string
	// Config is the base with the patches applied.
	Config string
	// EtcdCertificate and EtcdKey are etcd's CA in base64. Only a control plane has them.
	EtcdCertificate, EtcdKey string
}

// Render patches base, a control plane's or a worker's configuration as Talos generates it.
func Render(base string, n Node) (Rendered, error) {
	config, controlPlane, err := readBase(base)
	if err != nil {
		return Rendered{}, err
	}
	p := &patch{base: config}
	if err := errors.Join(n.checkSettings(), n.checkRole(controlPlane), p.checkConflicts(n)); err != nil {
		return Rendered{}, err
	}
	p.setHost(n)
	p.setLinks(n, controlPlane)
	p.setExternalRouting(n, controlPlane)
	p.setCluster(n, controlPlane)
	p.setKubelet(n, controlPlane)
	p.setInstallDisk(n)

	etcd := field(config.find(mainDocument), "cluster.etcd.ca")
	rendered := Rendered{EtcdCertificate: textAt(etcd, "crt"), EtcdKey: textAt(etcd, "key")}
	for _, document := range p.documents {
		encoded, err := yamltext.Encode(document)
		rendered.Patches, p.err = append(rendered.Patches, encoded), errors.Join(p.err, err)
	}
	rendered.Config, err = yamltext.Encode(config.apply(p.documents)...)
	return rendered, errors.Join(p.err, err)
}

func readBase(base string) (config documents, controlPlane bool, err error) {
	const summary, wayOut = "The base is not a Talos machine configuration",
		"Give the machine_configuration of a talos_machine_configuration data source, or the text of a file from `talosctl gen config`."
	if len(base) > cloudinit.MaxFileSize {
		return nil, false, problem.At("base", "The Talos machine configuration is too large",
			"User data is at most 1 MiB. Name large manifests by URL, or apply them through pve_k8s_cluster.")
	}
	if base, err = textfile.Decode(base); err != nil {
		return nil, false, problem.At("base", summary, "It is not YAML: %w.", err)
	}
	// The parser would take CRLF after a comment for an empty line, and write one.
	if config, err = parse(strings.ReplaceAll(base, "\r\n", "\n")); err != nil {
		return nil, false, problem.At("base", summary, "It is not a series of YAML mappings. %s", wayOut)
	}
	switch textAt(config.find(mainDocument), "machine.type") {
	case "controlplane":
		controlPlane = true
	case "worker":
	default:
		return nil, false, problem.At("base", summary, "Its machine.type is neither controlplane nor worker. %s", wayOut)
	}
	if strings.HasPrefix(strings.TrimSpace(base), "#cloud-config") {
		return nil, false, problem.At("base", summary, "It starts with #cloud-config, so Talos would ignore it. Remove that line.")
	}
	return config, controlPlane, nil
}

// checkConflicts finds settings that the base has too, where Talos would refuse or add up the two.
func (p *patch) checkConflicts(n Node) error {
	var errs []error
	if textAt(p.base.find(mainDocument), "machine.features.stableHostname") == "true" {
		errs = append(errs, problem.At("base", "The machine configuration is for a Talos before 1.12",
			"Its machine.features.stableHostname rules out a HostnameConfig. Generate it with talos_version v1.12 or later, or delete that key with a patch."))
	}
	if len(n.DNSServers)+len(n.DNSSearch) > 0 && textAt(p.base.find(mainDocument), "machine.network.disableSearchDomain") == "true" {
		errs = append(errs, problem.At("dns", "A Talos setting rules out dns",
			"Talos refuses the base's machine.network.disableSearchDomain beside a ResolverConfig. "+
				"Replace it with searchDomains.disableDefault in a ResolverConfig document."))
	}
	resolver, clock := documentID{kind: "ResolverConfig"}, documentID{kind: "TimeSyncConfig"}
	for _, c := range []struct {
		attribute string
		given     bool
		at        location
	}{
		{"hostname", true, location{mainDocument, "machine.network.hostname"}},
		{"networks", len(n.Networks) > 0, location{mainDocument, "machine.network.interfaces"}},
		{"dns", len(n.DNSServers)+len(n.DNSSearch) > 0, location{mainDocument, "machine.network.nameservers"}},
		{"dns", len(n.DNSServers)+len(n.DNSSearch) > 0, location{mainDocument, "machine.network.searchDomains"}},
		{"dns", len(n.DNSServers) > 0, location{resolver, "nameservers"}},
		{"ntp", len(n.NTP) > 0, location{mainDocument, "machine.time"}},
		{"ntp", len(n.NTP) > 0, location{clock, "ntp"}},
		{"ntp", len(n.NTP) > 0, location{clock, "ptp"}},
		{"install_disk", n.InstallDisk != "", location{mainDocument, "machine.install.diskSelector"}},
	} {
		if c.given && p.inBase(c.at) {
			errs = append(errs, problem.At(c.attribute, "A Talos setting is made twice",
				"The base configuration has %s, which %s sets too. Remove it from the base.", strings.TrimSpace(c.at.document.kind+" "+c.at.path), c.attribute))
		}
	}
	return errors.Join(errs...)
}
