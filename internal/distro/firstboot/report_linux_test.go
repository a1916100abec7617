package firstboot_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/pve/guestreport"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/executable"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const osRelease = "ID=debian\nVARIANT_ID=cloud\nVARIANT=\"Cloud Edition\"\n"

// reporting gives the guest an os-release as Debian has it, and a log with a user's own output.
func (g *guest) reporting() *guest {
	g.replace("python3", `exec /usr/bin/python3 "$@"`)
	g.write("usr/lib/os-release", osRelease)
	must(g.t, os.Symlink("../usr/lib/os-release", g.path("etc/os-release")))
	g.write("var/log/cloud-init-output.log", "what the user's script printed\n")
	return g
}

// replace puts a script in the place of a program.
func (g *guest) replace(program, script string) {
	_ = os.Remove(g.path("bin/" + program))
	must(g.t, executable.Write(g.path("bin/"+program), []byte("#!/bin/bash\n"+script+"\n"), 0o700))
}

// logged runs a script with its output in the log, as cloud-init does.
func (g *guest) logged(script string) error {
	g.write("logged", fmt.Sprintf("exec /bin/bash %q >>%q 2>&1", g.path(script), g.path("var/log/cloud-init-output.log")))
	return g.run(g.path("logged"))
}

func (g *guest) firstBoot(spec firstboot.Spec) error {
	g.writeScript(spec)
	return g.logged("script")
}

// reportIn reads an os-release as qemu-ga does.
func (g *guest) reportIn(file string) guestreport.Report {
	fields := map[string]string{}
	for line := range strings.Lines(g.read(file)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[name] = strings.Trim(value, `"`)
	}
	return guestreport.Parse(fields["VARIANT_ID"], fields["VARIANT"])
}

// agentPort gives the guest a terminal for the agent's port, and returns what sends a command as Proxmox does.
func (g *guest) agentPort() func(command string) string {
	host, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	must(g.t, err)
	g.t.Cleanup(func() { _ = host.Close() })
	raw, err := host.SyscallConn()
	must(g.t, err)
	must(g.t, raw.Control(func(fd uintptr) {
		must(g.t, unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0))
		must(g.t, unix.IoctlSetTermios(int(fd), unix.TCSETS, &unix.Termios{Cflag: unix.CS8 | unix.CREAD}))
		number, err := unix.IoctlGetInt(int(fd), unix.TIOCGPTN)
		must(g.t, err)
		g.write("dev/virtio-ports/.keep", "")
		must(g.t, os.Symlink(fmt.Sprint("/dev/pts/", number), g.path("dev/virtio-ports/org.qemu.guest_agent.0")))
	}))
	// Reading a terminal fails while nobody has its other end open.
	held, err := os.OpenFile(g.path("dev/virtio-ports/org.qemu.guest_agent.0"), os.O_RDWR|unix.O_NOCTTY, 0)
	must(g.t, err)
	g.t.Cleanup(func() { _ = held.Close() })
	must(g.t, host.SetDeadline(time.Now().Add(5*time.Minute)))
	replies := bufio.NewReader(host)
	return func(command string) string {
		_, err := fmt.Fprintf(host, "{\"execute\":\"guest-sync-delimited\",\"arguments\":{\"id\":7}}\n{\"execute\":%q,\"arguments\":{}}\n", command)
		must(g.t, err)
		sync, err := replies.ReadString('\n')
		must(g.t, err)
		expect.Equal(g.t, "the reply to a sync", sync, "\xff{\"return\": 7}\n")
		if command == "guest-shutdown" {
			return ""
		}
		reply, err := replies.ReadString('\n')
		must(g.t, err)
		return reply
	}
}

func TestADeadMirrorIsReportedWithoutTheGuestAgent(t *testing.T) {
	t.Parallel()
	g := newGuest(t).reporting()
	ask := g.agentPort()
	g.replace("apt-get", `echo 'E: Failed to fetch http://me:hunter2@mirror.invalid/ 100% "$(gone)"'; exit 100`)
	if g.firstBoot(specOf("k3s", distro.Worker)) == nil {
		t.Fatal("the bootstrap succeeded")
	}

	expect.Equal(t, "the reply to a ping", ask("guest-ping"), "{\"return\": {}}\n")
	wantAll(t, ask("guest-network-get-interfaces"), `"error"`)
	var info struct{ Return map[string]string }
	must(t, json.Unmarshal([]byte(ask("guest-get-osinfo")), &info))
	report := guestreport.Parse(info.Return["variant-id"], info.Return["variant"])
	expect.Equal(t, "the state", report.State, guestreport.Failed)
	wantAll(t, report.Cause, "Cannot install qemu-guest-agent")
	wantAll(t, report.Tail(), `E: Failed to fetch http://[hidden]@mirror.invalid/ 100% "$(gone)"`)
	wantNone(t, report.Tail(), "the user's script")
	wantNone(t, g.read("etc/os-release"), "$(")
	expect.Equal(t, "the system's own file", g.read("usr/lib/os-release"), osRelease)

	ask("guest-shutdown")
	await.For(t, "the guest to power off", func() bool { return strings.Contains(g.read("calls"), "poweroff") })
	g.write("calls", "")
	g.with("", "qemu-ga")
	await.For(t, "the real agent to get the port", func() bool { return strings.Contains(g.read("calls"), "start --no-block qemu-guest-agent") })
}

func TestAReportLastsUntilTheBootstrapHasSucceeded(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t).reporting()
	spec := specOf("kubeadm", distro.Worker)
	_, secret, _ := strings.Cut(bundles()["kubeadm"].Token, ".")
	g.replace("modprobe", "echo 'a program prints "+secret+" alone'; exit 1")
	if g.firstBoot(spec) == nil {
		t.Fatal("the bootstrap succeeded")
	}
	report := g.reportIn("etc/os-release")
	expect.Equal(t, "the state", report.State, guestreport.Failed)
	wantAll(t, report.Tail(), "a program prints [hidden] alone")

	// At the next boot the failure is withdrawn before the agent starts.
	g.write("reboot", `python3 -B "$PVE_K8S_ROOT/usr/local/lib/pve-k8s/report.py" resume`)
	must(t, g.run(g.path("reboot")))
	expect.Equal(t, "the state after a reboot", g.reportIn("etc/os-release").State, guestreport.Running)

	// A step that fails and is tried again is no failure.
	g.write("failures", "kubeadm join\n")
	g.with("", "modprobe").replace("sleep", `cp "$PVE_K8S_ROOT/etc/os-release" "$PVE_K8S_ROOT/between-attempts"`)
	must(t, g.logged("usr/local/lib/pve-k8s/bootstrap.sh"))
	expect.Equal(t, "the state between two attempts", g.reportIn("between-attempts").State, guestreport.Running)
	link, err := os.Readlink(g.path("etc/os-release"))
	must(t, err)
	expect.Equal(t, "the restored link", link, "../usr/lib/os-release")
}

func TestAKilledBootstrapHasFailedUnlessTheGuestShutsDown(t *testing.T) {
	t.Parallel()
	spec := specOf("kubeadm", distro.Worker)
	killed := preparedGuest(t).reporting()
	killed.replace("swapoff", "kill -KILL $PPID")
	_ = killed.firstBoot(spec)
	await.For(t, "the failure", func() bool { return strings.Contains(killed.reportIn("etc/os-release").Cause, "was killed") })

	stopping := preparedGuest(t).reporting()
	stopping.replace("swapoff", "exit 1")
	stopping.replace("systemctl", "echo stopping")
	_ = stopping.firstBoot(spec)
	wantAll(t, stopping.read("dev/console"), "BOOTSTRAP FAILED")
	expect.Equal(t, "the state in a shutdown", stopping.reportIn("etc/os-release").State, guestreport.Running)
}

func TestALongCauseIsCutAfterItsSecretsAreHidden(t *testing.T) {
	t.Parallel()
	g := newGuest(t).reporting()
	// Most places at which this could be cut are in a password.
	g.replace("apt-get", "echo E: "+strings.Repeat("http://me:"+strings.Repeat("hunter2", 20)+"@mirror.invalid ", 60)+"; exit 100")
	_ = g.firstBoot(specOf("k3s", distro.Worker))
	cause := g.reportIn("etc/os-release").Cause
	wantAll(t, cause, "Cannot install", " ... ", "Check the guest's gateway")
	wantNone(t, g.read("etc/os-release"), "hunter2")
}
