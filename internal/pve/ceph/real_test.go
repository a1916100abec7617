package ceph_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/ceph"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/cephenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

// realCeph is a real Ceph behind the simulator's API and behind OpenSSH's sshd.
type realCeph struct {
	*cephenv.Cluster
	sim  *testenv.Sim
	sshd *openssh.Server
}

func TestInARealCephTheKeyReachesOnlyItsPoolAndOthersAreLeftAlone(t *testing.T) {
	t.Parallel()
	if !cephenv.Installed(t) || !openssh.Available(t) {
		return
	}
	c := realCeph{Cluster: cephenv.Start(t)}
	c.sshd = openssh.Start(t, "SetEnv CEPH_CONF="+c.Config)
	c.sim = testenv.Start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Ceph = &pvesim.Ceph{PublicNetwork: "127.0.0.1/8", Command: func(program string, args ...string) *exec.Cmd {
			// A new pool's 32 or 128 placement groups would keep the OSDs busy for long.
			if i := slices.IndexFunc(args, func(arg string) bool { return arg == "32" || arg == "128" }); i >= 0 {
				args[i] = "2"
			}
			return c.Command(program, args...)
		}}
	}))
	c.Run(t, "ceph", "osd", "pool", "create", "theirs", "2")
	c.Run(t, "rbd", "pool", "init", "theirs")
	s := c.logIn(t)
	c.keyReachesOnlyItsPool(t, s)
	c.othersAreLeftAlone(t, s)
}

func (c realCeph) logIn(t *testing.T) *session {
	return logIn(t, c.sim, map[string]string{
		"PVE_SSH_PRIVATE_KEY": c.sshd.Key.Private, "PVE_SSH_KNOWN_HOSTS": c.sshd.KnownHosts,
		"PVE_SSH_ADDRESSES": fmt.Sprintf("pve1=%[1]s,pve2=%[1]s,pve3=%[1]s", c.sshd.Address),
	})
}

func (c realCeph) keyReachesOnlyItsPool(t *testing.T, s *session) {
	s.create(deletesPool).ExpectSuccess()
	expect.Equal(t, "the fsid", s.admin.FSID, c.FSID)
	expect.Same(t, "the monitors", s.admin.Monitors, c.Monitor)
	keyFile := filepath.Join(t.TempDir(), "key")
	expect.NoError(t, os.WriteFile(keyFile, []byte(s.key), 0o600))
	createImage := func(image string) (string, error) {
		output, err := c.Command("rbd", "--id", deletesPool.Name, "--keyfile", keyFile, "--keyring", "/dev/null",
			"-m", "v1:"+s.admin.Monitors[0], "create", "--size", "1", image).CombinedOutput()
		return string(output), err
	}
	if output, err := createImage("k8s/pvc-1"); err != nil {
		t.Fatalf("the key cannot create an image in its pool: %v\n%s", err, output)
	}
	if output, err := createImage("theirs/pvc-1"); err == nil || !strings.Contains(output, "not permitted") {
		t.Fatalf("the key was not refused in another pool: %v\n%s", err, output)
	}

	c.Run(t, "ceph", "auth", "caps", "client.k8s", "mon", "allow r", "osd", "allow *", "mds", "allow r")
	drifted, err := s.admin.Client(t.Context(), "k8s")
	expect.NoError(t, err)
	expect.Equal(t, "the caps that a refresh finds", fmt.Sprint(drifted.Caps), "map[mds:allow r mon:allow r osd:allow *]")
	s.update(deletesPool).ExpectSuccess()
	s.expectAsCreated(deletesPool)

	c.Run(t, "rbd", "trash", "mv", "k8s/pvc-1")
	c.Run(t, "rbd", "namespace", "create", "k8s/tenant")
	c.Run(t, "rbd", "create", "--size", "1", "k8s/tenant/pvc-2")
	s.destroy(deletesPool).ExpectError("is not empty", "pvc-1 (in the trash)", "tenant/pvc-2")
	expect.Equal(t, "the key", c.Run(t, "ceph", "auth", "get-key", "client.k8s"), s.key)
	c.Run(t, "rbd", "trash", "purge", "k8s")
	c.Run(t, "rbd", "rm", "k8s/tenant/pvc-2")
	s.destroy(deletesPool).ExpectSuccess()
	expect.Equal(t, "the pools", c.Run(t, "ceph", "osd", "pool", "ls"), "theirs")
	if strings.Contains(c.Run(t, "ceph", "auth", "ls"), "client.k8s") {
		t.Error("the client is still there")
	}
}

func (c realCeph) othersAreLeftAlone(t *testing.T, s *session) {
	keyring := c.Run(t, "ceph", "auth", "get-or-create", "client.theirs", "mon", "profile rbd", "osd", "profile rbd pool=theirs", "mgr", "profile rbd pool=theirs")
	s.create(ceph.Spec{Name: "theirs", Pool: "theirs"}).ExpectError("already exists", "import")
	expect.Equal(t, "their keyring", c.Run(t, "ceph", "auth", "get-or-create", "client.theirs"), keyring)
}
