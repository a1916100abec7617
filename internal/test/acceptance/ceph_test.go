package acceptance

import (
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv/expect"
)

var cephScenario = scenario{
	name: "ceph", covers: []string{"pve_ceph_client"},
	optIn: cephVariable, effect: "it makes a pool in the cluster's Ceph, and a key over SSH",
	steps: func(c *target) []resource.TestStep {
		const address = "pve_ceph_client.test"
		config := func(size string) string {
			return c.config(`
resource "pve_ceph_client" "test" {
  name = local.name
  pool = { name = local.name, size = %s, delete_on_destroy = true }
}`, size)
		}
		hasSize := func(s state, size string) {
			expect.Equal(c.t, "the pool's size", string(c.get("/nodes/" + c.onlineHosts()[0] + "/ceph/pool/" + c.name + "/status")["size"]), size)
			expect.Contains(c.t, "the client's caps", s.text(address, "caps"), "profile rbd pool="+c.name)
		}
		var key string
		return []resource.TestStep{
			c.apply(config("3"), func(s state) { hasSize(s, "3"); key = s.text(address, "key") }),
			c.update(address, config("2"), func(s state) {
				hasSize(s, "2")
				expect.Equal(c.t, "the key is as before", s.text(address, "key") == key, true)
			}),
			imported(address, "pool.delete_on_destroy"),
		}
	},
}
