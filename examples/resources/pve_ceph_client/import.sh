# The id is the client's name. Its caps must confine it to RBD in one pool.
terraform import pve_ceph_client.prod k8s-prod
