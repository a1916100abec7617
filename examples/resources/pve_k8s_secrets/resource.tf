resource "pve_k8s_secrets" "prod" {
  cluster      = "prod"
  distribution = "kubeadm"
  endpoint     = "10.0.0.10"

  # Change this to rotate the token with which nodes join.
  token_rotation = "1"
}

output "kubeconfig" {
  value     = pve_k8s_secrets.prod.kubeconfig
  sensitive = true
}
