import {
  to = pve_ceph_client.prod
  identity = {
    name = "k8s-prod"
  }
}
