package module

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAControlPlaneThatKubeadmWouldNotStartIsNeitherMadeNorRebuilt(t *testing.T) {
	t.Parallel()
	w := start(t)
	write := func(controlPlane string, lines ...string) {
		w.ws.Write(call(append([]string{staticCluster, w.loopback(), `control_plane = { count = 2, ha = false, ` + controlPlane + ` }`}, lines...)...))
	}
	w.ws.AddModule()
	write(`cores = 1, memory_mib = 1024`)
	w.ws.Run("get")
	w.ws.Try("plan").ExpectError("cores to 2 or more", "memory_mib to 2048 or more")
	write(`cores = 1, kubeadm_config = "kind: InitConfiguration\nnodeRegistration: {ignorePreflightErrors: [NumCPU]}"`)
	w.ws.Plan()
	write(`cores = 2`)
	w.ws.Apply()

	// One that has had its first boot runs with less.
	write(`cores = 1`)
	w.ws.Apply()
	write(`cores = 1`, `kubernetes_version = "1.34.4"`, `rollout = { rebuild = true }`)
	w.ws.Try("plan").ExpectError("too few cores")
	w.ws.Destroy()
	expect.Same(t, "Nodes", w.k.NodeNames())
}

func TestTheFirstPlanRefusesWhatWouldFailAFirstBoot(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		ws := testenv.Start(t).Workspace(t).Using(cli).AddModule()
		kubeadm := func(version, userData, taint, arguments string) string {
			return call(staticCluster, `install_addons = false`, `kubernetes_version = "`+version+`"`, `user_data = "#cloud-config\n`+userData+`"`,
				`control_plane = { count = 1, kubeadm_config = "kind: ClusterConfiguration\napiServer: {extraArgs: `+arguments+`}" }`,
				pools(`gpu = { count = 1, address_block = 1, taints = ["`+taint+`"] }`))
		}
		ws.Write(kubeadm("1.29.3", "packages: [jq", "gpu", "{v: '2'}")).Run("get")
		ws.Try("plan").ExpectError("kubernetes_version: ", "1.31 or later", "user_data: ", "YAML is not valid",
			"worker_pools.gpu.taints[0]: ", "control_plane.kubeadm_config: ", "extraArgs must be a list")
		ws.Write(kubeadm("1.34.3", "packages: [jq]", "gpu:NoSchedule", "[{name: v, value: '2'}]")).Plan()

		k3s := func(label string) string {
			return call(staticCluster, `install_addons = false`, `distribution = "k3s"`, pools(`a = { count = 1, address_block = 1, k3s_config = "node-label: [`+label+`]" }`))
		}
		ws.Write(k3s("node-role.kubernetes.io/worker=true")).Try("plan").ExpectError("worker_pools.a.k3s_config: ", "may not give itself")
		ws.Destroy()
		ws.Write(k3s("node.kubernetes.io/worker=true")).Plan()
	})
}
