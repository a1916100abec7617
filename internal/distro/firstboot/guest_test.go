package firstboot_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/test/testenv/executable"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

// No test dials these addresses: without a real API server, kubectl and kubeadm's phases are stand-ins.
const (
	vip = "192.0.2.10"
	mac = "bc:24:11:00:00:01"
)

// privateKey is the end of the first line of a key. Without the line break it is also in the guest's own programs.
const privateKey = "PRIVATE KEY-----\n"

var bundles = sync.OnceValue(func() map[string]pki.Bundle {
	made := map[string]pki.Bundle{}
	for _, distribution := range []string{"kubeadm", "k3s"} {
		bundle, err := all.FillBundle(pki.Bundle{Cluster: "prod", Distribution: distribution, Endpoint: vip + ":6443"}, time.Now())
		if err != nil {
			panic(err)
		}
		made[distribution] = bundle
	}
	return made
})

func specOf(distribution, role string) firstboot.Spec {
	return firstboot.Spec{Distribution: distribution, Role: role, KubernetesVersion: "1.34.3", APIVIP: vip, Secrets: bundles()[distribution].Encode()}
}

func kubeadmConfig(text string) map[string]string { return map[string]string{"kubeadm_config": text} }

func k3sConfig(text string) map[string]string { return map[string]string{"k3s_config": text} }

func render(t *testing.T, spec firstboot.Spec) firstboot.Rendered {
	t.Helper()
	out, err := firstboot.Render(spec)
	must(t, err)
	return out
}

// guest is a scratch root whose PATH holds only harmless tools and testdata/standin.sh.
type guest struct {
	t             *testing.T
	root, standin string
	meta          map[string]string
	output        string
}

// newGuest is a bare cloud image.
func newGuest(t *testing.T) *guest {
	t.Helper()
	standin, err := filepath.Abs("testdata/standin.sh")
	must(t, err)
	g := &guest{t: t, root: t.TempDir(), standin: standin, meta: map[string]string{
		"node-name": "prod-1", "provider-id": "proxmox://dc1/101", "primary-mac": strings.ToUpper(mac), "primary-address": "192.0.2.11",
	}}
	for name, text := range map[string]string{
		"calls": "", "failures": "", "packages": "", "bin/.keep": "", "usr/local/bin/.keep": "", "dev/console": "", "served/Release.key": "key",
		"etc/machine-id": "of-the-template\n", "sys/class/dmi/id/product_uuid": "0A1B2C3D-0000-4000-8000-000000000001\n",
		"etc/fstab":                  "/dev/sda1 / ext4 defaults 0 1\n/swap.img\tnone\tswap\tsw\t0 0\n",
		"sys/class/net/eth0/address": mac + "\n", "sys/class/net/eth0/device": "", "sys/class/net/br0/address": mac + "\n",
		"lib/systemd/systemd-timesyncd": "", "versions/.keep": "", "journal": "", "addresses": addresses("192.0.2.77"),
	} {
		g.write(name, text)
	}
	for tool := range strings.FieldsSeq("awk base64 cat chmod cmp cp cut dirname find flock grep ln md5sum mkdir mktemp mv paste rm rmdir sed sha256sum sort stat tee touch tr uname") {
		must(t, os.Symlink(need.SystemOrSkip(t, tool), g.path("bin/"+tool)))
	}
	// Two shortcuts save much of a boot's time. cutPower and reporting take them back.
	must(t, os.Symlink("/bin/true", g.path("bin/sync")))
	python := "#!/bin/sh\ncase $2 in */report.py) ;; *) exec " + need.SystemOrSkip(t, "/usr/bin/python3") + " -S \"$@\" ;; esac\n"
	must(t, executable.Write(g.path("bin/python3"), []byte(python), 0o700))
	return g.with("", "apt-get", "apt-mark", "dpkg", "dpkg-query", "systemctl", "journalctl", "swapoff", "modprobe", "sysctl", "ip", "logger", "sleep")
}

// addresses is what ip prints of a NIC that holds the VIP and some leases.
func addresses(leases ...string) string {
	text := "2: eth0    inet " + vip + "/32 scope global eth0\n"
	for _, lease := range leases {
		text += "2: eth0    inet " + lease + "/24 brd 192.0.2.255 scope global dynamic eth0\n"
	}
	return text
}

// preparedGuest has all that kubeadm needs.
func preparedGuest(t *testing.T) *guest {
	t.Helper()
	return newGuest(t).with("v1.34.3", "kubeadm", "kubelet", "kubectl", "containerd", "ctr", "crictl", "iptables", "conntrack", "qemu-ga")
}

func (g *guest) with(version string, programs ...string) *guest {
	for _, program := range programs {
		_ = os.Remove(g.path("bin/" + program))
		must(g.t, os.Symlink(g.standin, g.path("bin/"+program)))
		g.write("versions/"+program, version+"\n")
	}
	return g
}

func (g *guest) path(name string) string { return filepath.Join(g.root, name) }

func (g *guest) write(name, text string) {
	must(g.t, os.MkdirAll(filepath.Dir(g.path(name)), 0o755))
	_ = os.Remove(g.path(name)) // It may be a link to the stand-in.
	must(g.t, executable.Write(g.path(name), []byte(text), 0o600))
}

// read returns "" for a file that is not there.
func (g *guest) read(name string) string {
	text, _ := os.ReadFile(g.path(name))
	return string(text)
}

func (g *guest) run(script string) error {
	g.t.Helper()
	_, err := g.execute("", "/bin/bash", script)
	return err
}

// execute returns the standard output. g.output has the standard error too.
func (g *guest) execute(input string, arguments ...string) (string, error) {
	g.t.Helper()
	if g.meta != nil {
		data, err := json.Marshal(map[string]any{"ds": map[string]any{"meta_data": g.meta}})
		must(g.t, err)
		g.write("run/cloud-init/instance-data.json", string(data))
	}
	g.write("calls", "")
	command := exec.CommandContext(g.t.Context(), arguments[0], arguments[1:]...)
	command.Env = []string{
		"PATH=" + g.path("usr/local/bin") + ":" + g.path("bin"), "HOME=" + g.root, "PVE_K8S_ROOT=" + g.root, "STANDIN=" + g.standin,
		"BASH_ENV=" + filepath.Join(filepath.Dir(g.standin), "shortcuts.sh"),
		"APT_CONFIG=" + g.path("apt.conf"), "KUBEADM=" + need.Program(g.t, "kubeadm"), "KUBECTL=" + need.Program(g.t, "kubectl"),
		"GOGC=off", "GOMAXPROCS=1", // Those two then start faster.
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A power cut kills the group.
	var stderr strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	output, err := command.Output()
	g.output = string(output) + stderr.String()
	for _, bundle := range bundles() {
		wantNone(g.t, g.output+g.read("calls"), bundle.Token, cmp.Or(bundle.AgentToken, bundle.Token), "PRIVATE KEY")
	}
	return string(output), err
}

// writeScript takes our script out of the user data, as cloud-init would.
func (g *guest) writeScript(spec firstboot.Spec) {
	g.t.Helper()
	_, script, _ := strings.Cut(render(g.t, spec).UserData, "filename=\"zz-pve-k8s\"\n\n")
	g.write("script", script[:strings.LastIndex(script, "\n--")])
}

func (g *guest) try(spec firstboot.Spec) error {
	g.t.Helper()
	g.writeScript(spec)
	return g.run(g.path("script"))
}

func (g *guest) boot(spec firstboot.Spec) *guest {
	g.t.Helper()
	if err := g.try(spec); err != nil {
		g.t.Fatalf("%v:\n%s\n%s", err, g.output, g.read("calls"))
	}
	return g
}

func (g *guest) bootFails(spec firstboot.Spec, phrase string) *guest {
	g.t.Helper()
	if g.try(spec) == nil || g.read("var/lib/pve-k8s/failed") == "" {
		g.t.Errorf("the bootstrap did not fail:\n%s", g.output)
	}
	wantAll(g.t, g.output, phrase)
	wantAll(g.t, g.read("dev/console"), "BOOTSTRAP FAILED", phrase)
	return g
}

// holding lists the files that hold a text. None of them may be for other users to read.
func (g *guest) holding(text string) (names []string) {
	must(g.t, filepath.WalkDir(g.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filepath.Dir(path) == g.path("flushed") { // Those are the stand-in's links.
			return err
		}
		data, readErr := os.ReadFile(path)
		info, statErr := entry.Info()
		if statErr == nil && bytes.Contains(data, []byte(text)) {
			names = append(names, strings.TrimPrefix(path, g.root))
			if info.Mode().Perm() != 0o600 {
				g.t.Errorf("%s has mode %v", path, info.Mode())
			}
		}
		return errors.Join(readErr, statErr)
	}))
	return names
}

func wantAll(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func wantNone(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in:\n%s", phrase, text)
		}
	}
}

var must = expect.NoError
