package ceph_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/ceph"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestDestroyRemovesTheClientAndKeepsThePool(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release, testenv.WithSSH())
		sim.TakeDown("pve3")
		s := logIn(t, sim, sim.Env())
		s.create(keepsPool).ExpectSuccess().ExpectNoWarnings()
		expect.Equal(t, "the pool", settings(sim, "k8s"), "3/2/on")
		if !sim.CephPoolInitialized("k8s") || s.key == "" || !strings.Contains(runCeph(t, sim, "auth", "get", "client.k8s"), s.key) {
			t.Fatal("the pool is not initialised, or the key is not the client's")
		}
		s.expectAsCreated(keepsPool)
		s.destroy(keepsPool).ExpectSuccess()
		if hasClient(sim, "k8s") || settings(sim, "k8s") == "" {
			t.Error("the client is still there, or the pool is not")
		}
	})
}

func TestOnlyAPoolThatScalesStartsWithFewPlacementGroups(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	s.create(ceph.Spec{Name: "scales", Pool: "scales"}).ExpectSuccess()
	s.create(ceph.Spec{Name: "fixed", Pool: "fixed", Autoscale: new(false)}).ExpectSuccess()
	for pool, groups := range map[string]string{"scales": "32", "fixed": "128"} {
		expect.Equal(t, "the pool "+pool, runCeph(t, sim, "osd", "pool", "get", pool, "pg_num"), "pg_num: "+groups+"\n")
	}
}

func TestAHostThatSSHCannotReachIsSkipped(t *testing.T) {
	t.Parallel()
	sim, other := testenv.Start(t, testenv.WithSSH()), testenv.Start(t, testenv.WithSSH())
	other.TakeDown("pve1")
	env := sim.Env()
	dead, _, _ := strings.Cut(other.Env()["PVE_SSH_ADDRESSES"], ",")
	_, alive, _ := strings.Cut(env["PVE_SSH_ADDRESSES"], ",")
	env["PVE_SSH_ADDRESSES"] = dead + "," + alive
	sim.Inject(pvesim.Fault{Path: "^/nodes/pve1/", Status: 595, Message: "No route to host"})
	logIn(t, sim, env).create(keepsPool).ExpectSuccess()
	expect.Equal(t, "the pool", settings(sim, "k8s"), "3/2/on")
}

func TestACreateThatWasCutShortConverges(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	// As when the provider is killed, nothing follows the request for the pool.
	ctx, kill := context.WithCancel(t.Context())
	sim.Inject(pvesim.Fault{Path: "/tasks/.*/status", Times: 1, Before: kill})
	if _, _, err := s.admin.Create(ctx, keepsPool); err == nil {
		t.Fatal("the create was not cut short")
	}
	await.For(t, "the pool", func() bool { return settings(sim, "k8s") != "" })
	// What a run leaves that is killed later, just after it made the client.
	runCeph(t, sim, "config-key", "set", "terraform-provider-pve/client/k8s", `{"version":1,"client":"k8s","pool":"k8s"}`)
	runCeph(t, sim, "auth", "add", "client.k8s", "mon", "profile rbd", "osd", "profile rbd pool=k8s", "mgr", "profile rbd pool=k8s")
	s.create(keepsPool).ExpectSuccess()
	if !s.ownsPool(keepsPool) || !sim.CephPoolInitialized("k8s") {
		t.Error("the pool is not ours, or not initialised")
	}
}

func TestAPoolThatOthersNameIsNotDeleted(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	s.create(deletesPool).ExpectSuccess()
	sim.API.Do(http.MethodPost, "/storage", "storage=images", "type=rbd", "pool=k8s")
	sim.API.Do(http.MethodPost, "/storage", "storage=data", "type=rbd", "pool=ceph-vm", "data-pool=k8s")
	runCeph(t, sim, "auth", "add", "client.backup", "osd", "profile rbd pool=ceph-vm, profile rbd pool=k8s")
	runCeph(t, sim, "auth", "add", "client.quoted", "osd", `allow r pool "k8s"`)
	runCeph(t, sim, "auth", "add", "client.unrelated", "osd", "profile rbd pool=k8s-test namespace=k8s")
	s.destroy(deletesPool).ExpectError("still in use", "storage images", "storage data", "client.backup", "client.quoted")
	if !hasClient(sim, "k8s") || settings(sim, "k8s") == "" {
		t.Fatal("the client or the pool is gone")
	}
	sim.API.Do(http.MethodDelete, "/storage/images")
	sim.API.Do(http.MethodDelete, "/storage/data")
	runCeph(t, sim, "auth", "rm", "client.backup")
	runCeph(t, sim, "auth", "rm", "client.quoted")
	s.destroy(deletesPool).ExpectSuccess()
	expect.Equal(t, "the pool", settings(sim, "k8s"), "")
}

func TestSameNamesMadeByOthersAreNotOurs(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	s.create(deletesPool).ExpectSuccess()
	s.create(deletesPool).ExpectError("already exists")

	sim.API.Do(http.MethodDelete, pools+"/k8s")
	sim.API.Do(http.MethodPost, pools, "name=k8s")
	s.destroy(deletesPool).ExpectSuccess().ExpectWarning("is kept")
	s.create(deletesPool).ExpectSuccess()
	runCeph(t, sim, "auth", "rm", "client.k8s")
	runCeph(t, sim, "auth", "add", "client.k8s", "mon", "allow r")
	s.destroy(deletesPool).ExpectSuccess().ExpectWarning("has another key")
	if !hasClient(sim, "k8s") || settings(sim, "k8s") != "3/2/warn" {
		t.Error("their client or their pool was touched")
	}
}

func TestAClusterWithoutCephIsToldHowToInstallIt(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithWorld(func(w *pvesim.World) { w.Ceph = nil }))
	inprocess.Try(t, func(ctx context.Context) error {
		_, err := ceph.Find(ctx, inprocess.Client(t, sim))
		return err
	}).ExpectError("pveceph install")
}
