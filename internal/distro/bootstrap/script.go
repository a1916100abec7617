package bootstrap

import (
	"embed"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/pve/guestreport"
)

//go:embed guest
var guest embed.FS

var commonPrograms = []string{
	"bootstrap.sh", "common.sh", "facts.sh", "follow.sh", "host.sh", "packages.sh",
	"pve-k8s-bootstrap.service", "pve-k8s-follow.service", "pve-k8s-report.service",
}

var programs = map[string][]string{
	Kubeadm: {"kubeadm-attempt.sh", "kubeadm-install.sh", "kubeadm-node.sh", "kubeadm-repository.sh", "kubeadm-upgrade.sh", "containerd.toml"},
	K3s:     {"k3s.sh", "k3s.service"},
}

func guestFile(name string) string {
	text, err := guest.ReadFile("guest/" + name)
	if err != nil {
		panic(err) // The names are constants.
	}
	return string(text)
}

// files are the data that the guest's scripts read, by their path under /etc/pve-k8s.
type files map[string]string

func (f files) addPair(name string, pair pki.KeyPair) {
	f[name+".crt"], f[name+".key"] = pair.Certificate, pair.Key
}

func (n *node) dataFiles() (files, error) {
	f := files{"distribution": n.Distribution, "role": n.Role, "version": n.KubernetesVersion, "package-repository": n.packageURL()}
	if len(n.NTP) > 0 {
		f["ntp"] = strings.Join(n.NTP, "\n") + "\n"
	}
	if n.Distribution == Kubeadm {
		f["image-repository"], f["kube-vip-image"] = n.kubeadmImages(), n.kubeVIPImage()
	}
	if n.Role == Image || n.unknown.Has("role", "secrets") {
		return f, nil
	}
	c, err := n.cluster()
	if err != nil {
		return f, err
	}
	f["endpoint"] = c.Endpoint
	if n.Distribution == Kubeadm {
		maps.Copy(f, n.kubeadmFiles(c))
	} else {
		maps.Copy(f, n.k3sFiles(c))
	}
	return f, nil
}

// renderUserData adds one script that carries its own files, and no cloud-config. So there is no
// list for cloud-init to replace, and a mistake in the user's write_files cannot stop ours.
func (n *node) renderUserData() (string, error) {
	data, err := n.dataFiles() // What there is of them still tells whether the text is too large.
	var payload strings.Builder
	add := func(path, text string) {
		fmt.Fprintf(&payload, "unpack %s <<'END_OF_FILE'\n", path)
		for line := range slices.Chunk([]byte(text), 57) {
			payload.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
		}
		payload.WriteString("END_OF_FILE\n")
	}
	for _, name := range slices.Concat(commonPrograms, programs[n.Distribution]) {
		add("/usr/local/lib/pve-k8s/"+name, guestFile(name))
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
	if n.Role != Image {
		before = append(before, cloudinit.Script{Name: "pve-k8s-resume", Text: guestFile("resume.sh"), When: cloudinit.EveryBoot})
	}
	return string(cloudinit.WithScripts(n.userData, append(before, script)...)), err
}

// networkScripts come before anything that downloads or holds a NIC's name. The routing's name decides when cloud-init runs it.
func (n *node) networkScripts(routingName string) []cloudinit.Script {
	scripts := []cloudinit.Script{{Name: "pve-k8s-names", Text: guestFile("names.sh"), When: cloudinit.Boothook}}
	if n.external != nil {
		scripts = append(scripts, cloudinit.Script{Name: routingName, Text: n.external.Installer()})
	}
	return scripts
}
