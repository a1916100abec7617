package acceptance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-testing/config"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var moduleScenario = scenario{
	name: "module", covers: []string{"pve_k8s_cluster", "pve_k8s_secrets", "pve_k8s_teardown"}, kubernetes: guestsKubernetes,
	optIn: vipVariable, effect: "its control planes announce an address on the bridge",
	steps: func(c *target) []resource.TestStep {
		return []resource.TestStep{
			c.fromFile(c.apply(c.moduleCall(2), hasNodes("cp-1", "cp-2", "cp-3", "w-1", "w-2"))),
			c.fromFile(c.apply(c.moduleCall(1), hasNodes("cp-1", "cp-2", "cp-3", "w-1"))),
			c.fromFile(resource.TestStep{Config: c.moduleCall(1), Destroy: true}), // The library's own would stop at for_each.
		}
	},
}

// fromFile moves a step's configuration to a file. Only then does the library install the modules that it calls.
func (c *target) fromFile(step resource.TestStep) resource.TestStep {
	path := filepath.Join(c.t.TempDir(), "main.tf")
	must(c.t, os.WriteFile(path, []byte(step.Config), 0o600))
	step.Config, step.ConfigFile = "", config.StaticFile(path)
	return step
}

func (c *target) moduleCall(workers int) string {
	root, err := daemon.ModuleRoot()
	must(c.t, err)
	var simulated string
	if kubeconfig := c.env[kubeconfigVariable]; kubeconfig != "" {
		simulated = fmt.Sprintf("kubernetes = { config_path = %s }\netcd = { external = true }\ninstall_addons = false", literal(kubeconfig))
	}
	return c.config(`
module "cluster" {
  source = %s

  name               = local.name
  distribution       = "kubeadm"
  kubernetes_version = "1.34.3"
  image              = local.image
  storage            = local.storage
  vm_id_range        = local.vm_ids
  network            = { bridge = local.bridge, api_vip = %s }

  control_plane = { count = 3, memory_mib = 3072, disk_gib = 16, ha = %t }
  worker_pools  = { w = { count = %d, memory_mib = 2048, disk_gib = 16 } }
  %s
}`, literal(filepath.Join(root, "modules", "cluster")), literal(c.env[vipVariable]), c.env.allows(haVariable), workers, simulated)
}

// hasNodes wants exactly these, each a running VM in the cluster's pool and a Ready Node with its UUID.
func hasNodes(suffixes ...string) func(state) {
	return func(s state) {
		access, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.text("module.cluster.pve_k8s_cluster.this[0]", "kubeconfig")))
		must(s.t, err)
		nodes, err := s.nodesOf(access).List(s.t.Context(), metav1.ListOptions{})
		must(s.t, err)
		uuids := map[string]string{}
		for _, node := range nodes.Items {
			uuids[strings.TrimPrefix(node.Name, s.name+"-")] = strings.ToLower(node.Status.NodeInfo.SystemUUID)
			expect.Equal(s.t, node.Name+" is Ready", kubesim.NodeReady(&node), true)
		}
		expect.Same(s.t, "the Nodes", slices.Sorted(maps.Keys(uuids)), suffixes...)

		var pools []struct{ Members []struct{ VMID int } }
		s.api.Get(&pools, "/pools", "poolid="+s.name, "type=qemu")
		var found []string
		for _, member := range pools[0].Members {
			if vm := s.api.VM(member.VMID); !vm.Template {
				suffix := strings.TrimPrefix(vm.Name, s.name+"-")
				found = append(found, suffix)
				expect.Same(s.t, vm.Name+"'s status and UUID", []string{vm.Status, vm.Option("smbios1", "uuid")}, "running", uuids[suffix])
			}
		}
		expect.Same(s.t, "the VMs", slices.Sorted(slices.Values(found)), suffixes...)
	}
}

func (c *target) nodesOf(access *rest.Config) corev1client.NodeInterface {
	client, err := corev1client.NewForConfig(access)
	must(c.t, err)
	return client.Nodes()
}
