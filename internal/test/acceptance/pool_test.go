package acceptance

import (
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv/expect"
)

var poolScenario = scenario{name: "pool", covers: []string{"pve_pool"}, steps: func(c *target) []resource.TestStep {
	const address = "pve_pool.test"
	config := func(comment string) string {
		return c.config(`
resource "pve_pool" "test" {
  name    = local.name
  comment = %q
}`, comment)
	}
	hasComment := func(want string) func(state) {
		return func(state) { expect.Same(c.t, "the comments", c.column("comment", "/pools", "poolid="+c.name), want) }
	}
	return []resource.TestStep{
		c.apply(config("first"), hasComment("first")),
		c.update(address, config("second: a&b"), hasComment("second: a&b")),
		imported(address),
	}
}}
