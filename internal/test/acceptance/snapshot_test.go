package acceptance

import (
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var snapshotScenario = scenario{name: "snapshot", covers: []string{"pve_k8s_snapshot"}, steps: func(c *target) []resource.TestStep {
	const address = "pve_k8s_snapshot.test"
	config := func(rollbacks int) string {
		return c.config(`%s
resource "pve_k8s_snapshot" "test" {
  name           = local.name
  vm_ids         = pve_k8s_node_vm.test[*].vm_id
  rollback_count = %d
}`, vms(2), rollbacks)
	}
	var vm testenv.VM
	runAsSaved := func(s state) {
		for i := range 2 {
			vm = s.vm(testVM(i))
			expect.Equal(c.t, vm.Name+" has the snapshot", slices.Contains(c.column("name", vm.Path()+"/snapshot"), c.name), true)
			expect.Equal(c.t, vm.Name+"'s status", c.get(vm.Path() + "/status/current")["qmpstatus"], "running")
			expect.Same(c.t, vm.Name+"'s lock and tags", []string{vm.Config["lock"], vm.Config["tags"]}, "", "")
		}
	}
	rollBack := c.update(address, config(1), runAsSaved)
	rollBack.PreConfig = func() { c.api.Configure(vm.ID, "tags=later") }
	adopt := importedAs(address, func() string { return fmt.Sprint(c.name, "/", vm.ID) })
	return []resource.TestStep{c.apply(config(0), runAsSaved), rollBack, adopt}
}}
