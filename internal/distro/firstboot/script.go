package firstboot

import (
	"embed"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/pve/guestreport"
)

//go:embed guest
var guest embed.FS

var sharedPrograms = distro.ReadPrograms(guest,
	"bootstrap.sh", "common.sh", "facts.sh", "follow.sh", "host.sh", "packages.sh",
	"pve-k8s-bootstrap.service", "pve-k8s-follow.service", "pve-k8s-report.service")

func guestFile(name string) string { return distro.ReadPrograms(guest, name)[0].Text }

func (n *node) dataFiles() (distro.Files, error) {
	f := distro.Files{"distribution": n.spec.Distribution, "role": n.Role, "version": "v" + n.Version.String()}
	if len(n.spec.NTP) > 0 {
		f["ntp"] = strings.Join(n.spec.NTP, "\n") + "\n"
	}
	maps.Copy(f, n.boot.InstallFiles())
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
	for _, program := range slices.Concat(sharedPrograms, n.boot.Programs()) {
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
	if n.external != nil {
		scripts = append(scripts, cloudinit.Script{Name: routingName, Text: n.external.InstallScript()})
	}
	return scripts
}
