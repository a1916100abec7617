package acceptance

import (
	"fmt"
	"strconv"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var nodeScenario = scenario{name: "node", covers: []string{"pve_k8s_node_vm"}, steps: func(c *target) []resource.TestStep {
	config := func(count, diskGiB int, port string) string {
		return c.config(`%s
resource "pve_pool" "test" { name = local.name }

data "pve_hosts" "all" {}

data "pve_k8s_nodes" "test" {
  cluster    = local.name
  depends_on = [pve_k8s_node_vm.test]
}`, vms(count,
			"pool = pve_pool.test.name", fmt.Sprint("disk_gib = ", diskGiB), "data_disks = { data = { size_gib = 1 } }",
			`cloud_init = { user_data = "#cloud-config\ntimezone: UTC\n" }`,
			fmt.Sprintf(`firewall = { cluster_cidrs = ["198.51.100.0/24"], rules = { web = { port = %q } } }`, port),
		))
	}
	var vm, removed testenv.VM
	hasDiskAndPort := func(s state, size, port string) {
		vm = s.vm(testVM(0))
		expect.Same(c.t, "the VM's name, pool, host, status, memory, UUID and disk size",
			[]string{vm.Name, vm.Pool, vm.Host, vm.Status, vm.Config["memory"], vm.Option("smbios1", "uuid"), vm.Option("scsi0", "size")},
			c.name+"-0", c.name, s.text(testVM(0), "host"), "running", "1024", s.text(testVM(0), "uuid"), size)
		expect.Contains(c.t, "its configuration", fmt.Sprint(vm.Config), "serial=data")
		expect.Contains(c.t, "its open ports", fmt.Sprint(c.column("dport", vm.Path()+"/firewall/rules")), port)
		expect.Contains(c.t, "pve_hosts", s.text("data.pve_hosts.all", "online_hosts"), strconv.Quote(vm.Host))
		expect.Contains(c.t, "pve_k8s_nodes", s.text("data.pve_k8s_nodes.test", "nodes"), vm.Option("smbios1", "uuid"))
	}
	return []resource.TestStep{
		c.apply(config(2, 12, "8080"), func(s state) { hasDiskAndPort(s, "12G", "8080"); removed = s.vm(testVM(1)) }),
		c.update(testVM(0), config(1, 13, "8443"), func(s state) {
			hasDiskAndPort(s, "13G", "8443")
			_, found := c.api.FindVM(removed.ID)
			expect.Equal(c.t, "the second VM exists", found, false)
		}),
		importedAs(testVM(0), func() string { return strconv.Itoa(vm.ID) },
			"claim", "cloud_init", "data_disks", "firewall", "pending_changes", "pool", "template", "vm_id_range", "wait_for"),
	}
}}
