package acceptance

import (
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/test/testenv/expect"
)

// The VM runs no kubelet, so the scenario registers its Node.
var cleanupScenario = scenario{
	name: "cleanup", covers: []string{"pve_kubernetes_node_cleanup"}, kubernetes: emptyKubernetes,
	steps: func(c *target) []resource.TestStep {
		kubeconfig := c.env[kubeconfigVariable]
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		must(c.t, err)
		nodes := c.nodesOf(config)

		create := c.apply(c.config(`%s
resource "pve_kubernetes_node_cleanup" "test" {
  node_name  = pve_k8s_node_vm.test[0].name
  vm_id      = pve_k8s_node_vm.test[0].vm_id
  vm_uuid    = pve_k8s_node_vm.test[0].uuid
  kubernetes = { config_path = %s }
}`, vms(1), literal(kubeconfig)), func(s state) {
			vm := s.vm(testVM(0))
			expect.Equal(c.t, "the VM's status", vm.Status, "running")
			_, err := nodes.Create(c.t.Context(), &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: vm.Name},
				Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{SystemUUID: vm.Option("smbios1", "uuid")}},
			}, metav1.CreateOptions{})
			must(c.t, err)
		})
		retire := c.apply(c.config("%s", vms(1)), func(s state) {
			expect.Equal(c.t, "the VM's status", s.vm(testVM(0)).Status, "stopped")
			left, err := nodes.List(c.t.Context(), metav1.ListOptions{})
			must(c.t, err)
			expect.Equal(c.t, "the number of Nodes", len(left.Items), 0)
		})
		retire.ExpectNonEmptyPlan = true // The VM's own resource would start it again.
		return []resource.TestStep{create, retire}
	},
}
