package module

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestEditsThatWouldWreckAClusterAreRefusedAndItCanStillBeDestroyed(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := start(t)
		before := inventory(w.Sim)
		with := func(edit string) *testenv.Workspace {
			return w.ws.Write(call(staticCluster, w.loopback(), `rollout = { rebuild = true }`, `control_plane = { count = 1 }`,
				pools(`a = { count = 1, address_block = 1 }`), edit) + `resource "pve_pool" "other" { name = "other" }`)
		}
		with("").Using(cli).AddModule().Run("get")
		w.ws.Apply()

		with(`name = "next"`).Try("plan").ExpectError(`Set name back to "prod"`)
		with(`name_prefix = "next"`).Try("plan").ExpectError(`Set name_prefix back to "prod"`)
		with(network(`api_vip = "192.0.2.10", pod_cidr = "10.42.0.0/16"`)).Try("plan").ExpectError(`pod_cidr back to "10.244.0.0/16"`)
		with(`pool = "prod"`).Try("plan").ExpectError("is the module's own")
		with(`kubernetes_version = "1.35.0"`).Try("plan").ExpectError("ahead of the control planes", "upgrade it in place")

		_, stops := w.during(func() { with(`pool = pve_pool.other.name`).Apply() })
		expect.Same(t, "stops", stops)
		expect.Equal(t, "the worker's pool", w.API.VMNamed("prod-a-1").Pool, "other")
		with("").Apply()
		expect.Equal(t, "its pool once the edit is undone", w.API.VMNamed("prod-a-1").Pool, "prod")

		with(`name = "next"`)
		w.expectCleanDestroy(before)
	})
}

func TestK3sKeepsItsCriticalSettingsUntilTheChangeIsRecorded(t *testing.T) {
	t.Parallel()
	w := start(t)
	with := func(config, edit string) *testenv.Workspace {
		return w.ws.Write(call(staticCluster, w.loopback(), `distribution = "k3s"`, edit,
			fmt.Sprintf(`control_plane = { count = 1, schedulable = true, k3s_config = sensitive(%q) }`, config)))
	}
	with("", "").AddModule().Run("get")
	w.ws.Apply()

	with("flannel-backend: none", `ccm = { enabled = false }`).Try("plan").
		ExpectError("disable-cloud-controller from true to false", "flannel-backend from vxlan to none", "terraform_data.k3s_settings[0]")
	_, stops := w.during(func() { w.ws.Apply("-replace=module.cluster.terraform_data.k3s_settings[0]") })
	expect.Same(t, "stops", stops)
	w.ws.ExpectEmptyPlan()
}
