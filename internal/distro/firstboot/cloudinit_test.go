package firstboot_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/inplace"
	"terraform-provider-pve/internal/test/cloudinitenv"
	"terraform-provider-pve/internal/test/testenv/need"
)

const (
	ownConfig = "#cloud-config\npackages: [jq]\nruncmd: [echo Grüße]\nwrite_files:\n  - {path: /etc/motd, content: Grüße}\n"
	ownScript = "#!/bin/sh\necho Grüße\n"
	ownJinja  = "## template: jinja\n#cloud-config\nruncmd: ['echo {{ v1.local_hostname }}']\n"
	ownMIME   = "Content-Type: multipart/mixed; boundary=B\nMIME-Version: 1.0\n\n--B\nContent-Type: text/cloud-config\n\n#cloud-config\npackages: [jq]\n" +
		"--B\nContent-Type: text/x-shellscript\n\n#!/bin/sh\necho mine\n--B--\n"
)

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return string(out)
}

// consume has cloud-init's own code read a seed, and returns the directory that it filled.
func consume(t *testing.T, userData, vendorData string) *guest {
	t.Helper()
	g := &guest{t: t, root: t.TempDir()}
	g.write("seed/nocloud/meta-data", "instance-id: id-1\nlocal-hostname: prod-1\nnode-name: prod-1\nprovider-id: proxmox://dc1/101\nprimary-mac: \""+mac+"\"\nprimary-address: 192.0.2.12\n")
	g.write("seed/nocloud/network-config", "version: 2\nethernets: {}\n")
	g.write("seed/nocloud/user-data", userData)
	g.write("seed/nocloud/vendor-data", vendorData)
	cloudinitenv.Consume(t, g.root)
	return g
}

func TestCloudInitLosesNothingOfTheUsersDataOrOurs(t *testing.T) {
	t.Parallel()
	cloudInit, ok := need.System(t, "cloud-init")
	if !ok {
		return
	}
	const config, scripts = "instance/cloud-config.txt", "instance/scripts/"
	for name, test := range map[string]struct {
		own    string
		config []string
		script string
	}{
		"cloud-config": {own: "\ufeff" + strings.ReplaceAll(ownConfig, "\n", "\r\n"), config: []string{"- jq", `echo Gr\xFC\xDFe`, "path: /etc/motd"}},
		"script":       {own: ownScript, script: ownScript},
		"jinja":        {own: ownJinja, config: []string{"echo prod-1"}},
		"multipart":    {own: ownMIME, config: []string{"- jq"}, script: "echo mine"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := worker
			spec.UserData = test.own
			seen := consume(t, render(t, spec).UserData, "")
			wantAll(t, seen.read(config), test.config...)
			wantAll(t, seen.read(scripts+"part-001")+seen.read(scripts+"part-002"), test.script)
			all, err := filepath.Glob(seen.path(scripts + "*"))
			must(t, err)
			ours := slices.Max(append(all, seen.path(scripts+"runcmd")))
			if test.config != nil {
				run(t, cloudInit, "schema", "--config-file", seen.path(config))
			}

			// The last script is ours, and runs on the meta-data as cloud-init stored it.
			g := preparedGuest(t)
			g.meta = nil
			g.write("run/cloud-init/instance-data.json", seen.read("run/instance-data.json"))
			if err := g.run(ours); err != nil {
				t.Fatalf("%v: %s", err, g.output)
			}
			wantAll(t, g.read("var/lib/pve-k8s/join.yaml"), "192.0.2.12", "proxmox://dc1/101")
		})
	}
}

func TestACustomFileIsUntouchedAndGetsTheGuestAgentBesideIt(t *testing.T) {
	t.Parallel()
	if _, ok := need.System(t, "cloud-init"); !ok {
		return
	}
	out := render(t, firstboot.Spec{Distribution: distro.Custom, UserData: ownConfig + "\n\n", VendorData: ownScript})
	if out.UserData != ownConfig+"\n\n" {
		t.Errorf("the user data became %q", out.UserData)
	}
	seen := consume(t, out.UserData, out.VendorData)
	wantAll(t, seen.read("instance/scripts/vendor/part-001"), ownScript)
	g := newGuest(t)
	must(t, g.run(seen.path("instance/scripts/vendor/00-pve-k8s-agent")))
	wantAll(t, g.read("calls"), "install qemu-guest-agent", "start --no-block qemu-guest-agent")
	must(t, g.run(seen.path("instance/scripts/vendor/00-pve-k8s-agent")))
	wantNone(t, g.read("calls"), "apt-get")

	out = render(t, firstboot.Spec{Distribution: distro.Custom, UserData: ownConfig + "vendor_data: {enabled: false}\n"})
	_, err := os.Stat(consume(t, out.UserData, out.VendorData).path("instance/scripts/00-pve-k8s-agent"))
	must(t, err)

	const ignition = `{"ignition": {"version": "3.4.0"}}`
	if out := render(t, firstboot.Spec{Distribution: distro.Custom, UserData: ignition}); out.UserData != ignition || out.VendorData != "" {
		t.Errorf("Ignition became %+v", out)
	}
}

func TestTheGuestScriptsPassShellcheck(t *testing.T) {
	t.Parallel()
	shellcheck, ok := need.System(t, "shellcheck")
	if !ok {
		return
	}
	scripts, err := filepath.Glob("../*/guest/*.sh")
	must(t, err)
	g := &guest{t: t, root: t.TempDir()}
	g.writeScript(worker)
	run(t, shellcheck, append([]string{"--external-sources", g.path("script"), "../../base/webproxy/guest/install.sh"}, scripts...)...)

	// The programs for a running node are joined from those, without the comments, and in part inside a function.
	joined := []string{"--shell=bash", "--severity=warning", "--exclude=SC1090,SC2034,SC2120,SC2154"} // These are about what the scripts share.
	for i, command := range []inplace.Command{
		inplace.Download(all.Find("kubeadm").Facts(), inplace.Target{}, ""), inplace.Download(all.Find("k3s").Facts(), inplace.Target{}, ""),
		inplace.SetTimeServers(""), inplace.ForgetLabels(all.Find("k3s").Facts()),
	} {
		g.write(strconv.Itoa(i), command.Input)
		joined = append(joined, g.path(strconv.Itoa(i)))
	}
	run(t, shellcheck, joined...)
}
