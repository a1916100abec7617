package acceptance

import (
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv/expect"
)

var sdnScenario = scenario{
	name: "sdn", covers: []string{"pve_sdn_network"},
	optIn: sdnVariable, effect: "applying SDN reloads every host's network, and an EVPN controller is made if there is none, and stays",
	steps: func(c *target) []resource.TestStep {
		const address = "pve_sdn_network.test"
		config := func(mtu string) string {
			return c.config(`
resource "pve_sdn_network" "test" {
  name = local.name
  cidr = %s
  mtu  = %s
}`, literal(c.env[sdnVariable]), mtu)
		}
		runsWith := func(mtu string) func(state) {
			return func(s state) {
				zone := c.get("/cluster/sdn/zones/" + c.name + "?running=1")
				expect.Same(c.t, "the zone's type and MTU", []string{string(zone["type"]), string(zone["mtu"])}, "evpn", mtu)
				subnets := "/cluster/sdn/vnets/" + s.text(address, "bridge") + "/subnets"
				expect.Same(c.t, "the subnets", c.column("cidr", subnets, "running=1"), c.env[sdnVariable])
				expect.Same(c.t, "the gateways", c.column("gateway", subnets, "running=1"), s.text(address, "gateway"))
			}
		}
		return []resource.TestStep{c.apply(config("1450"), runsWith("1450")), c.update(address, config("1400"), runsWith("1400")), imported(address)}
	},
}
