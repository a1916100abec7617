package resource

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestARebuildIsJudgedByATemplateThatIsOnlyPlanned(t *testing.T) {
	sim, ws := start(t, testenv.WithTimeScale(0.05))
	ws.WriteFile("disk.img", string(testenv.QCOW2(3)))
	config := func(hardware string) string {
		return template("t", "ceph-vm", `path = "disk.img"`, hardware) + nodeOfTemplate("rollout = { rebuild = true }")
	}
	ws.Write(config("")).Apply()
	ws.Write(config(`machine = "q35"`)).Apply()
	expect.Equal(t, "the node's machine", sim.API.VMNamed("prod-w-1").Config["machine"], "q35")
	ws.Write(config(`firmware = "uefi"`)).Try("plan").ExpectError("The template has UEFI and the node a BIOS")
	ws.Destroy("-refresh=false")
}
