package acceptance

import (
	"encoding/json"
	"strings"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv/expect"
)

var templateScenario = scenario{name: "template", covers: []string{"pve_k8s_template"}, steps: func(c *target) []resource.TestStep {
	const address = "pve_k8s_template.test"
	isNamed := func(want string) func(state) {
		return func(s state) {
			var copies map[string]int
			must(c.t, json.Unmarshal([]byte(s.text(address, "vm_ids")), &copies))
			expect.Equal(c.t, "there is a copy", len(copies) > 0, true)
			for host, id := range copies {
				vm := c.api.VM(id)
				storage, _, _ := strings.Cut(vm.Option("scsi0", ""), ":")
				expect.Equal(c.t, "the VM is a template", vm.Template, true)
				expect.Same(c.t, "its name, host, storage and bridge", []string{vm.Name, vm.Host, storage, vm.Option("net0", "bridge")},
					want, host, c.env[storageVariable], c.env[bridgeVariable])
			}
		}
	}
	renamed := c.name + "-renamed"
	adopt := imported(address, "image", "storage", "bridge", "vm_id_range")
	adopt.ImportStateId = renamed
	return []resource.TestStep{
		c.apply(c.config(ownTemplate), isNamed(c.name)),
		c.update(address, c.config("%s", strings.Replace(ownTemplate, "local.name", literal(renamed), 1)), isNamed(renamed)),
		adopt,
	}
}}
