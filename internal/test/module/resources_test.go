package module

import (
	"fmt"

	"terraform-provider-pve/internal/test/testenv"
)

// resources is a cluster like the module's, written out. A run costs less than half as much,
// so it serves the tests of what the provider does to a whole cluster.
type resources struct {
	workers int
	// tier is a label of the workers, so a new one outdates them.
	tier string
	// Each of these is more arguments. The timeouts are for the nodes and pve_k8s_cluster.
	secrets, controlPlane, nodes, timeouts string
	// blocks is more resources.
	blocks string
}

const resourcesTemplate = `
locals {
	kubernetes = { config_path = "kubeconfig" }
	cluster_id = terraform_data.cluster_id.id
	labels     = { control-plane = null, worker = { tier = %[2]q } }
}
resource "terraform_data" "cluster_id" {}
resource "pve_pool" "this" { name = "prod" }
resource "pve_k8s_secrets" "this" {
	cluster      = "prod"
	distribution = "kubeadm"
	endpoint     = "192.0.2.10"
	%[3]s
}
data "pve_k8s_bootstrap" "role" {
	for_each                = local.labels
	distribution            = "kubeadm"
	kubernetes_version      = "1.34.3"
	secrets                 = local.bundle
	role                    = each.key
	labels                  = each.value
	taints                  = each.key == "worker" ? ["own=yes:NoSchedule"] : null
	external_cloud_provider = true
}
locals { bundle = pve_k8s_secrets.this.bundle }
resource "pve_k8s_node_vm" "control_plane" {
	name = "prod-cp-1"
	etcd = { external = true }
	%[4]s
}
resource "pve_k8s_node_vm" "worker" {
	count      = %[1]d
	name       = "prod-a-${count.index + 1}"
	depends_on = [pve_k8s_node_vm.control_plane]
	%[5]s
}
resource "pve_k8s_cluster" "this" {
	name        = "prod"
	cluster_id  = local.cluster_id
	kubernetes  = local.kubernetes
	teardown    = false
	node_names  = keys(local.machine_ids)
	machine_ids = local.machine_ids
	manifests   = { join-token = { content = pve_k8s_secrets.this.join_manifest } }
	%[6]s
}
locals { machine_ids = { for vm in concat([pve_k8s_node_vm.control_plane], pve_k8s_node_vm.worker) : vm.name => vm.uuid } }
`

func (r resources) nodeArguments(role string) string {
	return fmt.Sprintf(`cluster = "prod"
		cluster_id = local.cluster_id
		role       = %[1]q
		template   = "ubuntu-shared"
		pool       = pve_pool.this.name
		wait_for   = "node"
		kubernetes = local.kubernetes
		bootstrap  = { distribution = "kubeadm", kubernetes_version = "1.34.3" }
		cloud_init = { user_data_wo = data.pve_k8s_bootstrap.role[%[1]q].rendered_user_data, revision = data.pve_k8s_bootstrap.role[%[1]q].revision }
		%[2]s
		%[3]s
		`, role, r.nodes, r.timeouts)
}

// writeResources leaves the kubeconfig to useKubeconfigOf.
func (w *world) writeResources(r resources) *testenv.Workspace {
	controlPlane, worker := r.nodeArguments("control-plane")+r.controlPlane, r.nodeArguments("worker")
	return w.ws.Write(fmt.Sprintf(resourcesTemplate, r.workers, r.tier, r.secrets, controlPlane, worker, r.timeouts) + r.blocks)
}
