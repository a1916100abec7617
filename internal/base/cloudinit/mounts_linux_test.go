package cloudinit_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

// machine is a guest's boot disk as a directory, and its data disks as loop devices.
type machine struct {
	t         *testing.T
	root, bin string
	// devices and files are by serial.
	devices, files map[string]string
}

// These play the programs that would change the machine which runs the test.
var standIns = map[string]string{
	"systemctl": `[ "$1" = is-active ] || { echo "$@" >>"$PVE_K8S_ROOT/systemctl.log"; exit; }
		shift; for unit; do if grep -qsx -e "$unit" "$PVE_K8S_ROOT/active"; then echo active; else echo inactive; fi; done`,
	"sleep": "true", "apt-get": "false", "restorecon": "true",
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{t: t, bin: t.TempDir(), devices: map[string]string{}, files: map[string]string{}}
	for name, text := range standIns {
		m.standIn(name, text)
	}
	m.rebuild()
	return m
}

func withDisks(t *testing.T, serials ...string) *machine {
	t.Parallel()
	if !need.Root(t) || !installed(t, "losetup", "unshare", "mkfs.ext4", "mkfs.xfs", "sfdisk") {
		t.SkipNow()
	}
	m := newMachine(t)
	for _, serial := range serials {
		m.attach(serial)
	}
	return m
}

func (m *machine) standIn(name, text string) {
	must(m.t, os.WriteFile(filepath.Join(m.bin, name), []byte("#!/bin/sh\n"+text+"\n"), 0o700))
}

func (m *machine) attach(serial string) {
	file := filepath.Join(m.t.TempDir(), serial)
	must(m.t, os.WriteFile(file, nil, 0o600))
	must(m.t, os.Truncate(file, 320<<20)) // The least that mkfs.xfs takes.
	device := strings.TrimSpace(run(m.t, "losetup", "--find", "--show", file))
	m.t.Cleanup(func() { _ = exec.Command("losetup", "--detach", device).Run() })
	m.devices[serial], m.files[serial] = device, file
	m.link(serial)
}

func (m *machine) link(serial string) {
	must(m.t, os.Symlink(m.devices[serial], filepath.Join(m.root, "dev/disk/by-id/virtio-"+serial)))
}

// rebuild gives it a new boot disk.
func (m *machine) rebuild() {
	m.root = m.t.TempDir()
	must(m.t, os.MkdirAll(filepath.Join(m.root, "dev/disk/by-id"), 0o755))
	for serial := range m.devices {
		m.link(serial)
	}
}

// boot runs commands in the boot disk's directory, with mounts that end with them. `hook` runs the script.
func (m *machine) boot(script, commands string) string {
	m.t.Helper()
	must(m.t, os.WriteFile(filepath.Join(m.bin, "hook"), []byte(script), 0o700))
	command := exec.CommandContext(m.t.Context(), "bash", "-c", commands)
	if len(m.devices) > 0 {
		command = exec.CommandContext(m.t.Context(), "unshare", "--mount", "--propagation", "private", "bash", "-c", commands)
	}
	command.Dir, command.Env = m.root, append(os.Environ(), "PVE_K8S_ROOT="+m.root, "LC_ALL=C", "PATH="+m.bin+":"+os.Getenv("PATH")+":/usr/sbin")
	output, err := command.CombinedOutput()
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", commands, err, output)
	}
	return string(output)
}

func (m *machine) digest(serial string) string {
	device, err := os.Open(m.devices[serial])
	must(m.t, err)
	defer device.Close()
	sum := sha256.New()
	_, err = io.CopyN(sum, device, 8<<20)
	must(m.t, err)
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func mountAt(path, fstype string) string {
	return cloudinit.MountScript([]cloudinit.Mount{{Serial: "data", Path: path, FSType: fstype}})
}

// service is a later boot, whose seed may have lost the boothook.
const service = "bash usr/local/sbin/pve-k8s-disks"

func TestADiskIsFormattedOnceAndGrows(t *testing.T) {
	for fstype, other := range map[string]string{"ext4": "xfs", "xfs": "ext4"} {
		t.Run(fstype, func(t *testing.T) {
			m := withDisks(t, "data")
			const show = "findmnt -no FSTYPE $PWD/mnt/data && ls -A mnt/data"
			expect.Equal(t, "the first boot", m.boot(mountAt("/mnt/data", fstype), "hook && touch mnt/data/kept && hook && "+show), fstype+"\nkept\n")
			expect.Equal(t, "the bare directory", m.boot("", "ls -A mnt/data"), "")
			expect.Equal(t, "a later boot", m.boot("", service+" && "+show), fstype+"\nkept\n")
			m.rebuild()
			expect.Equal(t, "a rebuild with another fstype", m.boot(mountAt("/mnt/data", other), "hook && "+show), fstype+"\nkept\n")

			grow := fmt.Sprintf("truncate -s 1G %s && losetup -c %s", m.files["data"], m.devices["data"])
			if fstype == "ext4" { // Growing it online takes a capability that containers lack.
				m.standIn("resize2fs", `echo "$1" >"$PVE_K8S_ROOT/resized"`)
				wantAll(t, m.boot("", service+" && rm resized && "+grow+" && "+service+" grow && cat resized"), "virtio-data")
				return
			}
			m.boot("", service+" && "+grow+" && "+service+" grow && (($(df -m --output=size mnt/data | tail -n 1) > 900))")
		})
	}
}

func TestADiskThatMayHoldAnythingIsLeftAlone(t *testing.T) {
	const gpt = "echo 'label: gpt' | sfdisk -q --no-reread $disk"
	for name, c := range map[string]struct{ prepare, blkid, says string }{
		"partition table": {prepare: "echo 'label: dos' | sfdisk -q --no-reread $disk", says: "a partition table"},
		"a GPT's copy":    {prepare: gpt + " && dd if=/dev/zero of=$disk bs=1M count=1 conv=fsync", says: "left as it is"},
		"swap":            {prepare: "mkswap $disk", says: "holds swap"},
		"lost superblock": {prepare: "hook && umount mnt/data && wipefs -a $disk", says: "its file system is gone"},
		"blkid fails":     {prepare: "true", blkid: "exit 4", says: "cannot be probed"},
		"blkid is unsure": {prepare: "true", blkid: "exit 8", says: "cannot be probed"},
		"blkid is blind":  {prepare: "mkfs.ext4 -q $disk", blkid: "exit 2", says: "holds a signature"},
	} {
		t.Run(name, func(t *testing.T) {
			m := withDisks(t, "data")
			m.boot(mountAt("/mnt/data", ""), "disk="+m.devices["data"]+"; "+c.prepare)
			if c.blkid != "" {
				m.standIn("blkid", c.blkid)
			}
			before := m.digest("data")
			wantAll(t, m.boot(mountAt("/mnt/data", ""), "! hook && ! touch mnt/data/file"), c.says, "Read-only file system")
			expect.Equal(t, "the disk", m.digest("data"), before)
		})
	}
}

func TestNothingWritesToThePathOfAMissingDisk(t *testing.T) {
	m := withDisks(t, "other")
	script := cloudinit.MountScript([]cloudinit.Mount{{Serial: "data", Path: "/mnt/a"}, {Serial: "other", Path: "/mnt/b"}})
	wantAll(t, m.boot(script, "! hook && ! touch mnt/a/file && mountpoint mnt/b"), "no disk with this serial", "Read-only file system")
	for _, unit := range []string{"containerd", "kubelet", "k3s", "k3s-agent"} {
		wantAll(t, m.boot("", "cat etc/systemd/system/"+unit+".service.d/*"), "Requires=pve-k8s-disks.service", "After=pve-k8s-disks.service")
	}
	m.attach("data")
	const link = "dev/disk/by-id/virtio-data"
	m.boot("", fmt.Sprintf("mv %s away && ! %s && mv away %[1]s && %[2]s && touch mnt/a/file", link, service))
}

func TestANewDiskGetsWhatTheImageHasThereThoughThePowerFails(t *testing.T) {
	m := withDisks(t, "data")
	script := mountAt("/var/lib/containerd", "")
	m.boot("", "mkdir -p var/lib/containerd/blobs && echo layer >var/lib/containerd/blobs/a && chmod 711 var/lib/containerd && echo containerd.service >active")
	m.standIn("cp", `mkdir "$3/blobs"; echo la >"$3/blobs/a"; kill -9 $PPID`)
	m.boot(script, "! hook")
	must(t, os.Remove(filepath.Join(m.bin, "cp")))
	m.standIn("mkfs.ext4", "echo formatted twice; false")
	got := m.boot(script, "rm systemctl.log; hook 2>errors && cd var/lib/containerd && mountpoint -q . && cat blobs/a && stat -c %a . && echo newer >blobs/a")
	expect.Equal(t, "the content", got, "layer\n711\n")
	expect.Equal(t, "the runtime", m.boot("", "cat systemctl.log"), "stop containerd.service\nstart --no-block containerd.service\n")

	m.rebuild()
	got = m.boot(script, "mkdir -p var/lib/containerd/blobs && echo image >var/lib/containerd/blobs/a && hook && cat var/lib/containerd/blobs/a")
	expect.Equal(t, "the content after a rebuild", got, "newer\n")
}

func TestAPathIsMountedBeforeThoseBelowIt(t *testing.T) {
	m := withDisks(t, "a", "b")
	script := cloudinit.MountScript([]cloudinit.Mount{{Serial: "a", Path: "/srv/x/y"}, {Serial: "b", Path: "/srv/x"}})
	for _, boot := range []string{"hook running", service} {
		got := m.boot(script, boot+" && df --output=source srv/x srv/x/y | tail -n 2")
		expect.Same(t, "the devices", strings.Fields(got), m.devices["b"], m.devices["a"])
	}
}

func TestARunningNodeMountsOnlyWhatHidesNothing(t *testing.T) {
	m := withDisks(t, "data")
	before := m.digest("data")
	got := m.boot(mountAt("/srv", ""), "mkdir srv && touch srv/file && hook running && "+service+" && ls srv")
	expect.Equal(t, "the answer", got, "occupied data\nfile\n")
	expect.Equal(t, "the disk", m.digest("data"), before)

	m.standIn("mkfs.ext4", "false")
	wantAll(t, m.boot(mountAt("/mnt", ""), "! hook running && "+service+" && touch mnt/file"), "mkfs.ext4 failed")
}

func TestSystemdCanOrderTheDisksBeforeCloudInit(t *testing.T) {
	if !installed(t, "systemd-analyze", "cloud-init") {
		return
	}
	m := newMachine(t)
	const verify = `printf '[Service]\nExecStart=/bin/true\n' >etc/systemd/system/containerd.service
		ln -sf ../pve-k8s-disks.service etc/systemd/system/sysinit.target.wants/
		SYSTEMD_UNIT_PATH=$PWD/etc/systemd/system:/lib/systemd/system systemd-analyze verify --man=no containerd.service cloud-init.service pve-k8s-disks.service`
	// A path that has files gets the units installed, and nothing mounted.
	expect.Equal(t, "what is said", m.boot(mountAt("/dev", ""), "hook running; "+verify), "occupied data\n")
}

func TestACloneRenewsItsIdentityOnce(t *testing.T) {
	if !installed(t, "cloud-init", "ssh-keygen") {
		return
	}
	const dirty = `mkdir -p etc/ssh etc/iscsi etc/nvme && echo template | tee etc/{hostname,machine-id,nvme/hostnqn,ssh/ssh_host_rsa_key} >/dev/null &&
		echo InitiatorName=iqn.1993-08.org.debian:01:template >etc/iscsi/initiatorname.iscsi`
	const uuid, show = "0F1E2D3C-0000-4000-8000-00000000000A", "cat etc/{hostname,machine-id,iscsi/*,nvme/*} && ls etc/ssh"
	files := render(t, cloudinit.Seed{InstanceID: uuid, Hostname: "w-1", RenewsIdentity: true, UserData: []byte("#cloud-config\nssh_deletekeys: false\n")})
	hook, err := os.ReadFile(boot(t, files).Boothooks["pve-k8s-identity"])
	must(t, err)
	m := newMachine(t)
	expect.Same(t, "the identity", strings.Fields(m.boot(string(hook), dirty+" && hook && "+show)),
		"w-1", "0f1e2d3c00004000800000000000000a", "InitiatorName=iqn.1993-08.org.debian:0f1e2d3c00004000800000000000000a",
		"nqn.2014-08.org.nvmexpress:uuid:"+strings.ToLower(uuid), "ssh_host_ed25519_key", "ssh_host_ed25519_key.pub")
	m.boot(string(hook), "cp -r etc before && hook && diff -r etc before")
}

func TestTheGuestScriptsPassShellcheck(t *testing.T) {
	if shellcheck, ok := need.System(t, "shellcheck"); ok {
		run(t, shellcheck, "guest/disks.sh", "guest/install-disks.sh", "guest/identity.sh")
	}
}

func TestARebuildFormatsAKeptDiskOnlyIfItHoldsNothing(t *testing.T) {
	m := withDisks(t, "data")
	rebuilt := cloudinit.MountScript([]cloudinit.Mount{{Serial: "data", Path: "/mnt/data", Kept: true}})
	expect.Equal(t, "a disk that was never formatted", m.boot(rebuilt, "hook && touch mnt/data/file && ls mnt/data"), "file\n")
	m.boot("", "wipefs -a "+m.devices["data"])
	m.rebuild()
	wantAll(t, m.boot(rebuilt, "! hook 2>&1"), "its file system is gone", "data.kept")
	expect.Equal(t, "once that is allowed", m.boot(rebuilt, "rm var/lib/pve-k8s-disks/data.kept && hook && findmnt -no FSTYPE $PWD/mnt/data"), "ext4\n")
}
