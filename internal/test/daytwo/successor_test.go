package daytwo

import (
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestANodeIsNotDestroyedForASuccessorThatCannotBeCloned(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	const away, running, replace = `hosts = ["pve2"]`, `wait_for = "running"`, "-replace=pve_k8s_node_vm.w[0]"
	sim.API.Migrate(sim.API.Clone(9001, 9100, "elsewhere").ID, "pve2")
	sim.API.Do("POST", "/nodes/pve2/qemu/9100/template")
	ws := reattach.Provider(t, sim.Workspace(t)).Write(workers(1, away, running))
	ws.Apply()
	before := sim.API.VMNamed("w-0")

	sim.TakeDown(templateHost)
	ws.Try("apply", replace).ExpectError("w-0 cannot be replaced now", "name a template on another")
	expect.Equal(t, "the VM", sim.API.VM(before.ID).Status, "running")

	ws.Write(workers(1, away, running, `template = "9100"`)).Apply(replace)
	expect.Equal(t, "the VM being the old one", sim.API.VMNamed("w-0").Config["smbios1"] == before.Config["smbios1"], false)
}
