resource "terraform_data" "cluster" {} # Its id is random, and lasts as long as the state.

resource "pve_k8s_node_vm" "worker" {
  count = 3

  cluster    = "prod"
  cluster_id = terraform_data.cluster.id
  name       = "prod-w-${count.index + 1}"
  template   = "kubernetes-node" # One that joins the cluster as it boots.
  kubernetes = { config_path = "~/.kube/prod.yaml" }
}

resource "pve_k8s_teardown" "prod" {
  cluster    = "prod"
  cluster_id = terraform_data.cluster.id
  kubernetes = { config_path = "~/.kube/prod.yaml" }
}
