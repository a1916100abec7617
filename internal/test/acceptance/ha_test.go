package acceptance

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv/expect"
)

var haScenario = scenario{
	name: "ha", covers: []string{"pve_ha_group"},
	optIn: haVariable, effect: "a host that runs an HA VM resets itself when it loses quorum",
	steps: func(c *target) []resource.TestStep {
		const address = "pve_ha_group.test"
		config := func(members, restarts int) string {
			return c.config(`%s
resource "pve_ha_group" "test" {
  name        = local.name
  vm_ids      = slice(pve_k8s_node_vm.test[*].vm_id, 0, %d)
  max_restart = %d
}`, vms(2), members, restarts)
		}
		// A VM that HA does not manage has no number of restarts.
		haveRestarts := func(want ...string) func(state) {
			return func(s state) {
				restarts := map[string]string{}
				for _, entry := range c.list("/cluster/ha/resources") {
					restarts[string(entry["sid"])] = string(entry["max_restart"])
				}
				for i := range want {
					vm := s.vm(testVM(i))
					expect.Same(c.t, vm.Name+"'s restarts and status", []string{restarts[fmt.Sprint("vm:", vm.ID)], vm.Status}, want[i], "running")
				}
			}
		}
		return []resource.TestStep{
			c.apply(config(2, 2), haveRestarts("2", "2")),
			c.update(address, config(1, 3), haveRestarts("3", "")),
			imported(address),
		}
	},
}
