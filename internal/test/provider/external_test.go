package provider

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

func TestAnExternalNetworkIsCheckedAtPlanAndMayBePartlyUnknown(t *testing.T) {
	t.Parallel()
	const config = `
resource "terraform_data" "gateway" { input = "198.51.100.1" }
locals { external = { cidr = "198.51.100.0/24", gateway = %s, api_vip = %q, ingress_pool = ["198.51.100.128/28"] } }
data "pve_k8s_bootstrap" "node" {
  distribution = "custom"
  user_data    = "#!/bin/sh\n"
  external     = local.external
}
data "pve_talos_config" "node" {
  base     = "machine: {type: controlplane}"
  hostname = "cp-1"
  networks = [{}, { address = provider::pve::anchor_address("169.254.32.0/20", "prod", "cp-1") }]
  external = local.external
}
output "guest" { value = nonsensitive(data.pve_k8s_bootstrap.node.rendered_vendor_data) }
output "talos" { value = join("", data.pve_talos_config.node.patches) }`
	ws := testenv.NewWorkspace(t)
	ws.Writef(config, `"198.51.100.1"`, "198.51.100.130").Try("plan").ExpectError("inside the ingress pool")
	ws.Writef(config, "terraform_data.gateway.output", "198.51.100.10").Apply()
	for _, name := range []string{"guest", "talos"} {
		if text := ws.Output(name).String(); !strings.Contains(text, "gateway='198.51.100.1' vip='198.51.100.10'") {
			t.Errorf("%s lacks the routing:\n%s", name, text)
		}
	}
}
