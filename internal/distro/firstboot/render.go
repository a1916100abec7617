// Package firstboot renders the cloud-init data that makes a guest a Kubernetes node. One text
// serves a whole pool: the guest fills in what differs by node from its meta-data. It holds what all
// distributions share, and takes the rest from a distro.Installer.
package firstboot

import (
	"context"
	"crypto"
	"crypto/x509"
	"embed"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/oidc"
	"terraform-provider-pve/internal/distro/registries"
	"terraform-provider-pve/internal/distro/routing"
	"terraform-provider-pve/internal/pve/guestreport"
)

// The revision leaves out a network that equals its default, so these never change.
const (
	DefaultPodCIDR     = "10.244.0.0/16"
	DefaultServiceCIDR = "10.96.0.0/12"
	// A dual-stack cluster has these unique local networks too.
	DefaultIPv6PodCIDR     = "fd00:10:244::/48"
	DefaultIPv6ServiceCIDR = "fd00:10:96::/112"
)

// Spec is what the user wrote. The zero value of a field means that it is unset.
type Spec struct {
	Distribution, Role, KubernetesVersion string
	// Secrets is an encoded pki.Bundle.
	Secrets string

	APIVIP, PodCIDR, ServiceCIDR       string
	Labels                             map[string]string
	Taints, NTP                        []string
	Schedulable, ExternalCloudProvider bool
	External                           *routing.Spec
	IPv6                               *distro.IPv6

	Proxy      *webproxy.Spec
	Registries map[string]registries.Spec
	OIDC       *oidc.Issuer

	ImageRepository, PackageRepository, KubeVIPImage string
	UserData, VendorData                             string
	// Configs holds the text of each distribution's distro.Facts.ConfigAttribute, by that name.
	Configs map[string]string
}

// Rendered is what a node's cloud_init takes. A text is empty when there is none.
type Rendered struct {
	UserData, VendorData, Revision, OIDCKubeconfig string
	// RevisionInputs is what Revision is made from, by argument.
	RevisionInputs map[string]string
	// CriticalSettings are those of distro.FirstBoot.
	CriticalSettings map[string]string
}

// Render returns the same text for the same spec. Warnings are left to Check.
func Render(spec Spec) (Rendered, error) {
	n, err := parse(context.Background(), spec, nil)
	if err != nil {
		return Rendered{}, err
	}
	out, err := n.render()
	if err != nil {
		return Rendered{}, err
	}
	inputs := n.revisionInputs()
	out.Revision, out.RevisionInputs, out.CriticalSettings = revision(inputs), byArgument(inputs), n.boot.CriticalSettings
	out.OIDCKubeconfig, err = n.oidcKubeconfig()
	return out, err
}

// Check returns all that Render or the guest would refuse, as far as the known inputs tell. The
// unknown ones are unset in the spec.
func Check(ctx context.Context, spec Spec, unknown problem.Unknown) error {
	n, err := parse(ctx, spec, unknown)
	n.Unknown = slices.Concat(unknown, problem.Blamed(err))
	if !n.Unknown.Has("distribution") {
		_, renderErr := n.render()
		err = errors.Join(err, n.Unknown.DropProblems(renderErr))
	}
	return unknown.DropProblems(err)
}

func (n *node) render() (out Rendered, err error) {
	if n.isCustom() {
		out, err = n.renderCustom()
	} else {
		out.UserData, err = n.renderUserData()
	}
	return out, errors.Join(err, checkSize("user_data", out.UserData), checkSize("vendor_data", out.VendorData))
}

func checkSize(attribute, text string) error {
	if len(text) <= cloudinit.MaxFileSize {
		return nil
	}
	return problem.At(attribute, "The cloud-init data is too large",
		"Encoded and with the bootstrap added, it passes the 1 MiB that Proxmox takes. Keep it under 650 KiB: put large files in the template, or let the guest download them.")
}

// renderCustom adds the guest agent and any routing as vendor scripts, the one thing that no user data overrides.
func (n *node) renderCustom() (Rendered, error) {
	scripts := append(n.networkScripts("01-pve-k8s-external"), cloudinit.Script{Name: "00-pve-k8s-agent", Text: guestFile("agent.sh")})
	out := Rendered{UserData: n.spec.UserData, VendorData: n.spec.VendorData}
	switch {
	case cloudinit.IsTalosOrIgnition(n.vendorData), cloudinit.IsTalosOrIgnition(n.userData) && n.vendorData != nil:
		return out, problem.At("vendor_data", "The vendor data would have no effect",
			"Talos and Ignition read only user data. Put the whole configuration in user_data, and remove vendor_data.")
	case cloudinit.IsTalosOrIgnition(n.userData):
	case cloudinit.DisablesVendorData(n.userData):
		out.UserData = string(cloudinit.WithScripts(n.userData, scripts...))
	default:
		out.VendorData = string(cloudinit.WithScripts(n.vendorData, scripts...))
	}
	return out, nil
}

//go:embed guest
var guest embed.FS

var sharedPrograms = distro.ReadPrograms(guest,
	"bootstrap.sh", "common.sh", "facts.sh", "follow.sh", "host.sh", "packages.sh",
	"pve-k8s-bootstrap.service", "pve-k8s-follow.service", "pve-k8s-report.service")

// Library returns shared scripts by name, for the programs that change a running node.
func Library(names ...string) []distro.Program { return distro.ReadPrograms(guest, names...) }

func guestFile(name string) string { return distro.ReadPrograms(guest, name)[0].Text }

func (n *node) dataFiles() (distro.Files, error) {
	f := distro.Files{"distribution": n.spec.Distribution, "role": n.Role, "version": "v" + n.Version.String()}
	if len(n.spec.NTP) > 0 {
		f["ntp"] = strings.Join(n.spec.NTP, "\n") + "\n"
	}
	if n.IPv6 != nil {
		f["dual-stack"] = "true"
	}
	if n.Proxy != nil {
		f["proxy"] = "true"
	}
	maps.Copy(f, n.boot.InstallFiles)
	if n.Role == distro.Image || n.Unknown.Has("role", "secrets") {
		return f, nil
	}
	c, err := n.cluster()
	if err != nil {
		return f, err
	}
	f["endpoint"] = c.Endpoint
	maps.Copy(f, n.boot.JoinFiles(c))
	return f, nil
}

// renderUserData adds one script that carries its own files, and no cloud-config. So there is no
// list for cloud-init to replace, and a mistake in the user's write_files cannot stop ours.
func (n *node) renderUserData() (string, error) {
	data, err := n.dataFiles() // Even with an error, the files so far show whether the text is too large.
	var payload strings.Builder
	add := func(path, text string) {
		fmt.Fprintf(&payload, "unpack %s <<'END_OF_FILE'\n", path)
		for line := range slices.Chunk([]byte(text), 57) {
			payload.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
		}
		payload.WriteString("END_OF_FILE\n")
	}
	for _, program := range slices.Concat(sharedPrograms, n.boot.Programs) {
		add("/usr/local/lib/pve-k8s/"+program.Name, program.Text)
	}
	reporter := guestreport.Programs()
	for _, name := range slices.Sorted(maps.Keys(reporter)) {
		add(guestreport.Directory+name, reporter[name])
	}
	for _, name := range slices.Sorted(maps.Keys(data)) {
		add("/etc/pve-k8s/"+name, data[name])
	}
	// cloud-init runs scripts in the order of their names, so this follows the user's and their runcmd.
	script := cloudinit.Script{Name: "zz-pve-k8s", Text: strings.Replace(guestFile("unpack.sh"), "# FILES\n", payload.String(), 1)}
	before := n.networkScripts("zy-pve-k8s-external")
	if n.Role != distro.Image {
		before = append(before, cloudinit.Script{Name: "pve-k8s-resume", Text: guestFile("resume.sh"), When: cloudinit.EveryBoot})
	}
	return string(cloudinit.WithScripts(n.userData, append(before, script)...)), err
}

// networkScripts come before anything that downloads or holds a NIC's name. The routing's name decides when cloud-init runs it.
func (n *node) networkScripts(routingName string) []cloudinit.Script {
	scripts := []cloudinit.Script{{Name: "pve-k8s-names", Text: guestFile("names.sh"), When: cloudinit.Boothook}}
	if n.Proxy != nil {
		scripts = append(scripts, cloudinit.Script{Name: "pve-k8s-proxy", Text: n.Proxy.Script(), When: cloudinit.Boothook})
	}
	if n.external != nil {
		scripts = append(scripts, cloudinit.Script{Name: routingName, Text: n.external.InstallScript()})
	}
	return scripts
}

// cluster reads the secrets.
func (n *node) cluster() (distro.Cluster, error) {
	if n.spec.Secrets == "" {
		return distro.Cluster{}, problem.At("secrets", "The cluster's secrets are missing", "Set secrets to the bundle of a pve_k8s_secrets.")
	}
	bundle, err := all.ParseBundle(n.spec.Secrets)
	if err != nil {
		return distro.Cluster{}, problem.At("secrets", "The secrets cannot be read", "Give the bundle of a pve_k8s_secrets, unchanged. %w", err)
	}
	if bundle.Distribution != n.spec.Distribution {
		return distro.Cluster{}, problem.At("secrets", "The secrets are for another distribution",
			"They were made for %s. Set distribution to that, or use the secrets of another cluster.", bundle.Distribution)
	}
	c := distro.Cluster{Bundle: bundle, APIPort: 6443}
	host, port, endpointErr := net.SplitHostPort(c.Endpoint)
	c.CAChain, err = cert.ParseCertsPEM([]byte(c.CA.Certificate))
	if c.ServiceAccountPublicKey = publicKey(c.ServiceAccountKey); err != nil || endpointErr != nil || c.ServiceAccountPublicKey == "" {
		return c, problem.At("secrets", "The secrets are damaged", "Give the bundle of a pve_k8s_secrets, unchanged.")
	}
	c.APINames = []string{host}
	if n.APIVIP == "" {
		return c, nil
	}
	if _, err := netip.ParseAddr(host); err == nil && host != n.APIVIP {
		return c, problem.At(n.vipAttribute(), "The API address is not the cluster's endpoint",
			"Nodes look for the API at %s, and kube-vip would announce %s. Set %s to the endpoint's address, or remove it if a load balancer answers there.", host, n.APIVIP, n.vipAttribute())
	}
	c.APINames = slices.Compact([]string{host, n.APIVIP})
	c.APIPort, err = strconv.Atoi(port)
	return c, err
}

// publicKey returns "" for what is not a private key.
func publicKey(private string) string {
	key, _ := keyutil.ParsePrivateKeyPEM([]byte(private))
	signer, ok := key.(crypto.Signer)
	if !ok {
		return ""
	}
	der, err := x509.MarshalPKIXPublicKey(signer.Public())
	if err != nil {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}
