variable "image_checksum" {
  type        = string
  description = "The image's line of its publisher's SHA256SUMS."
}

resource "pve_k8s_template" "noble" {
  name    = "noble"
  storage = "local-lvm" # a copy on each host; a shared storage gets one

  image = {
    url      = "https://images.example.com/noble-server-cloudimg-amd64.img"
    checksum = var.image_checksum
  }

  prepare = {
    user_data = <<-EOT
      #cloud-config
      packages: [nfs-common, open-iscsi]
    EOT
  }
}

resource "pve_k8s_node_vm" "worker" {
  cluster  = "prod"
  name     = "prod-w-1"
  template = pve_k8s_template.noble.ref
}
