package provider

import (
	"os"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

func TestTheBootstrapExampleMakesANodeAndRefusesMistakesBeforeItsSecretsExist(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		text, err := os.ReadFile("../../../examples/data-sources/pve_k8s_bootstrap/data-source.tf")
		if err != nil {
			t.Fatal(err)
		}
		example := string(text) + `
data "pve_k8s_bootstrap" "joined" {
  distribution = "custom"
  vendor_data  = "#!/bin/sh\necho ${pve_k8s_node_vm.worker.vm_id}\n"
}
output "no_user_data" { value = nonsensitive(data.pve_k8s_bootstrap.joined.rendered_user_data == null) }
`
		sim := testenv.Start(t)
		ws := sim.Workspace(t).Using(cli)
		ws.Write(strings.Replace(example, "example.com/pool", "node-role.kubernetes.io/worker", 1))
		ws.Try("plan").ExpectError("may not give itself this label")

		ws.Write(example).Apply()
		sim.API.VMNamed("prod-w-1")
		if !ws.Output("no_user_data").Bool() {
			t.Error("a custom node without user data was given some")
		}
		ws.ExpectEmptyPlan()
	})
}
