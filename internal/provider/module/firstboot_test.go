package module

import (
	"testing"

	"terraform-provider-pve/internal/testenv/expect"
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
