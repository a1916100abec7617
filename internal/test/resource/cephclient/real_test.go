package cephclient_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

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

func TestAgainstARealCeph(t *testing.T) {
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
	t.Run("the key reaches only its pool, which is deleted only when empty", c.keyReachesOnlyItsPool)
	t.Run("what is someone else's is left alone", c.othersAreLeftAlone)
}

func (c realCeph) workspace(t *testing.T) *testenv.Workspace {
	ws := c.sim.Workspace(t)
	ws.Env["PVE_SSH_PRIVATE_KEY"], ws.Env["PVE_SSH_KNOWN_HOSTS"] = c.sshd.Key.Private, c.sshd.KnownHosts
	ws.Env["PVE_SSH_ADDRESSES"] = fmt.Sprintf("pve1=%[1]s,pve2=%[1]s,pve3=%[1]s", c.sshd.Address)
	return ws
}

func (c realCeph) keyReachesOnlyItsPool(t *testing.T) {
	t.Parallel()
	ws := c.workspace(t).Write(client("k8s", `name = "k8s", delete_on_destroy = true`))
	ws.Apply()
	made := ws.Resource(address)
	expect.Equal(t, "the fsid", made.Get("fsid").String(), c.FSID)
	expect.Equal(t, "the monitors", made.Get("monitors").String(), `["`+c.Monitor+`"]`)
	ws.WriteFile("key", made.Get("key").String())
	createImage := func(image string) (string, error) {
		output, err := c.Command("rbd", "--id", made.Get("user_id").String(), "--keyfile", ws.Dir+"/key", "--keyring", "/dev/null",
			"-m", "v1:"+made.Get("monitors.0").String(), "create", "--size", "1", image).CombinedOutput()
		return string(output), err
	}
	if output, err := createImage("k8s/pvc-1"); err != nil {
		t.Fatalf("the key cannot create an image in its pool: %v\n%s", err, output)
	}
	if output, err := createImage("theirs/pvc-1"); err == nil || !strings.Contains(output, "not permitted") {
		t.Fatalf("the key was not refused in another pool: %v\n%s", err, output)
	}

	c.Run(t, "ceph", "auth", "caps", "client.k8s", "mon", "allow r", "osd", "allow *", "mds", "allow r")
	expect.Equal(t, "the action", ws.Apply().Actions[address], "update")
	expect.Equal(t, "the key", ws.Resource(address).Get("key").String(), made.Get("key").String())
	ws.ExpectEmptyPlan()

	c.Run(t, "rbd", "trash", "mv", "k8s/pvc-1")
	c.Run(t, "rbd", "namespace", "create", "k8s/tenant")
	c.Run(t, "rbd", "create", "--size", "1", "k8s/tenant/pvc-2")
	ws.Try("destroy", "-refresh=false").ExpectError("is not empty", "pvc-1 (in the trash)", "tenant/pvc-2")
	expect.Equal(t, "the key", c.Run(t, "ceph", "auth", "get-key", "client.k8s"), made.Get("key").String())
	c.Run(t, "rbd", "trash", "purge", "k8s")
	c.Run(t, "rbd", "rm", "k8s/tenant/pvc-2")
	ws.Destroy("-refresh=false")
	expect.Equal(t, "the pools", c.Run(t, "ceph", "osd", "pool", "ls"), "theirs")
	if strings.Contains(c.Run(t, "ceph", "auth", "ls"), "client.k8s") {
		t.Error("the client is still there")
	}
}

func (c realCeph) othersAreLeftAlone(t *testing.T) {
	t.Parallel()
	keyring := c.Run(t, "ceph", "auth", "get-or-create", "client.theirs", "mon", "profile rbd", "osd", "profile rbd pool=theirs", "mgr", "profile rbd pool=theirs")
	ws := c.workspace(t).Write(client("theirs", `name = "theirs"`))
	ws.Try("apply").ExpectError("already exists", "import")
	expect.Equal(t, "their keyring", c.Run(t, "ceph", "auth", "get-or-create", "client.theirs"), keyring)
}
