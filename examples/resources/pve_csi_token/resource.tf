resource "pve_csi_token" "prod" {
  cluster = "prod"
  pool    = "prod"

  # The token reaches every disk on these, so keep control planes and other people's guests off them.
  storages = {
    local-lvm = { default = true, ssd = true }
    ceph-vm   = { fstype = "xfs", reclaim_policy = "Retain" }
  }
}

output "csi_manifests" {
  value = join("---\n", concat(
    [pve_csi_token.prod.namespace_manifest, pve_csi_token.prod.secret_manifest],
    values(pve_csi_token.prod.storage_classes),
  ))
  sensitive = true
}
