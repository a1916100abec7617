resource "pve_k8s_node_vm" "node" {
  for_each = { cp-1 = "control-plane", w-1 = "worker" }

  cluster  = "prod"
  name     = "prod-${each.key}"
  role     = each.value
  template = "kubernetes-node" # One that joins the cluster as it boots.
}

resource "pve_ccm_token" "prod" {
  cluster = "prod"
}

resource "pve_k8s_cluster" "prod" {
  name       = "prod"
  kubernetes = { config_path = "~/.kube/prod.yaml" }
  node_names = [for node in pve_k8s_node_vm.node : node.name]

  manifests = {
    cni = {
      url      = "https://raw.githubusercontent.com/flannel-io/flannel/v0.28.9/Documentation/kube-flannel.yml"
      checksum = "sha256:e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0"
      replace  = { "10.244.0.0/16" = "10.42.0.0/16" }
    }
    ccm_secret = { content = pve_ccm_token.prod.secret_manifest }
  }
}

output "kubeconfig" {
  description = "Known once every node is Ready."
  value       = pve_k8s_cluster.prod.kubeconfig
  sensitive   = true
}
