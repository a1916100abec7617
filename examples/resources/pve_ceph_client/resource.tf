resource "pve_ceph_client" "prod" {
  name          = "k8s-prod"
  pool          = { name = "k8s-prod" }
  storage_class = { default = true }
}

# For `helm install ceph-csi-rbd ceph-csi/ceph-csi-rbd --values`, or the values of a helm_release.
output "ceph_csi_values" {
  description = "Values for the chart ceph-csi-rbd."
  value       = pve_ceph_client.prod.helm_values
  sensitive   = true
}
