package provider

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

func TestABadTalosSettingFailsThePlanBeforeTheBaseIsKnown(t *testing.T) {
	t.Parallel()
	const config = `
resource "terraform_data" "base" { input = "machine: {type: worker}" }
data "pve_talos_config" "node" {
  base         = terraform_data.base.output
  hostname     = "w-1"
  install_disk = "/dev/vda"
  networks     = [{ address = %q, mtu = 1450, routes = [{ to = "198.51.100.0/24", via = "192.0.2.2" }] }]
}
output "patches" { value = join("", data.pve_talos_config.node.patches) }`
	ws := testenv.NewWorkspace(t)
	ws.Writef(config, "192.0.2.21").Try("plan").ExpectError("networks[0].address", "192.0.2.21/24")

	ws.Writef(config, "192.0.2.21/24").Apply()
	for _, want := range []string{"mtu: 1450", "destination: 198.51.100.0/24", "gateway: 192.0.2.2", "disk: /dev/vda"} {
		if patches := ws.Output("patches").String(); !strings.Contains(patches, want) {
			t.Errorf("no %q in:\n%s", want, patches)
		}
	}
}
