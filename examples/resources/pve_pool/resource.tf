resource "pve_pool" "kubernetes" {
  name    = "kubernetes"
  comment = "Managed by OpenTofu"
}

# Building the name from the parent's makes sure that the parent is created first.
resource "pve_pool" "prod" {
  name = "${pve_pool.kubernetes.name}/prod"
}
