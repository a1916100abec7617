import {
  to = pve_ceph_client.prod
  id = "k8s-prod"
}
