package daytwo

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func expectVolumeKept(result *testenv.Result, node, claim string) *testenv.Result {
	return result.ExpectError("Local volumes on "+node+" would be erased", "default/"+claim, "drain.delete_local_volumes = true")
}

func TestNoRemovalRebuildOrReplacementErasesALocalVolumeUnasked(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := newWorld(t)
		w.ws.Using(cli).Write(workers(2)).Apply()

		// A claim that binds after the plan.
		w.ws.Write(workers(1)).Plan()
		w.k.LocalClaim("db", "w-1", "/srv/db")
		expectVolumeKept(w.ws.Try("apply", testenv.PlanFile), "w-1", "db")
		w.expectInService("w-1")

		expectVolumeKept(w.ws.Write(workers(2, rebuild, userData("new"))).Try("plan"), "w-1", "db")
		expectVolumeKept(w.ws.Write(workers(2, `rollout = { replace = true }`, `storage = "local-lvm"`)).Try("plan"), "w-1", "db")
		expectVolumeKept(w.ws.Write(workers(2)).Try("plan", "-replace="+address("w-1")), "w-1", "db")
		w.ws.Run("taint", address("w-1"))
		expectVolumeKept(w.ws.Try("plan"), "w-1", "db")

		// The permission counts although the state does not have it.
		w.ws.Write(workers(2, `drain = { delete_local_volumes = true }`, `depends_on = [data.pve_k8s_removal_policy.p]`)+`
			data "pve_k8s_removal_policy" "p" {
				cluster              = "test"
				delete_local_volumes = true
			}`).Apply().ExpectWarning("are given up", "default/db")
		w.expectBoots(1, "w-0")
		w.expectBoots(2, "w-1")
	})
}

func TestAVolumeOnADataDiskSurvivesARebuildButNoRemoval(t *testing.T) {
	w := start(t)
	with := func(count int, step string) *testenv.Workspace {
		return w.ws.Write(nodes("other", 1) + workers(count, rebuild, `data_disks = { data = { size_gib = 1 } }`,
			`cloud_init = { user_data = "#cloud-config\nmounts: [[/dev/disk/by-id/virtio-data, /data]]\nruncmd: [`+step+`]\n" }`))
	}
	with(1, "one").Apply()
	w.k.LocalClaim("db", "w-0", "/data/db")
	expectVolumeKept(with(0, "one").Try("plan"), "w-0", "db")

	w.SetGuestBehaviour("w-0", pvesim.GuestBehaviour{NoAgent: true})
	with(1, "two").Try("plan").ExpectError("default/db", "The guest agent could not be asked")
	w.SetGuestBehaviour("w-0", pvesim.GuestBehaviour{})

	// A claim that binds while a budget holds the drain.
	w.k.Deployment("web", 1, kubeenv.OnNode("w-0"))
	w.k.Budget("web", 1)
	apply := w.ws.Start("apply")
	await.For(t, "the cordon", func() bool { return w.k.Node("w-0").Spec.Unschedulable })
	w.k.LocalClaim("beside", "w-0", "/database")
	w.k.DeleteBudget("web")
	expect.Lacks(t, "the refusal", expectVolumeKept(apply.Wait(), "w-0", "beside").String(), "default/db")
	w.expectInService("w-0")

	w.k.DeleteClaim("beside")
	w.ws.Apply()
	w.expectBoots(2, "w-0")
	w.expectBoots(1, "other-0")
}
