package module

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAControlPlaneTooSmallForKubeadmRunsButIsNotRebuilt(t *testing.T) {
	t.Parallel()
	const (
		small    = `control_plane = { count = 2, ha = false, cores = 1`
		settings = `kind: InitConfiguration\nnodeRegistration: {ignorePreflightErrors: [NumCPU]}\n---\n` +
			`kind: ClusterConfiguration\napiServer: {extraArgs: [{name: v, value: '2'}]}`
	)
	w := start(t)
	e := w.create(small + `, kubeadm_config = "` + settings + `" }`)

	// One that has had its first boot runs with less, and needs no exception.
	e.edit(small + `, memory_mib = 1024 }`).Apply()
	e.edit(`kubernetes_version = "1.34.4"`, `rollout = { rebuild = true }`).Try("plan").ExpectError("too few cores")
	w.ws.Destroy()
	expect.Same(t, "Nodes", w.k.NodeNames())
}
