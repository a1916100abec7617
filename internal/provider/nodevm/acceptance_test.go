package nodevm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/testenv/acceptance"
)

func TestAccLoweringTheCountRemovesTheVMAndItsNode(t *testing.T) {
	acceptance.RunWithKubernetes(t, func(t *testing.T, target acceptance.Target) resource.TestCase {
		config := func(count int) string {
			return fmt.Sprintf(`
resource "pve_pool" "test" { name = %[1]q }

resource "pve_k8s_node_vm" "worker" {
  count       = %[2]d
  cluster     = %[1]q
  name        = "%[1]s-${count.index}"
  template    = %[3]q
  storage     = %[4]q
  pool        = pve_pool.test.name
  vm_id_range = { from = %[6]d, to = %[7]d }
  networks    = [{ bridge = %[5]q }]
  wait_for    = "node"
}`, target.Name, count, target.Template, target.Storage, target.Bridge, target.FirstVMID, target.LastVMID)
		}
		remain := func(want int) resource.TestCheckFunc {
			return func(*terraform.State) error {
				nodes, err := target.Kubernetes().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
				if err != nil {
					return err
				}
				names := target.API.VMNames()
				for _, node := range nodes.Items {
					names = append(names, node.Name)
				}
				if got := strings.Count(strings.Join(names, " "), target.Name+"-"); got != 2*want {
					return fmt.Errorf("want %d VMs and their Nodes, have %q", want, names)
				}
				return nil
			}
		}
		return resource.TestCase{
			Steps:        []resource.TestStep{{Config: config(3), Check: remain(3)}, {Config: config(2), Check: remain(2)}},
			CheckDestroy: remain(0),
		}
	})
}
