# The id is the user that the resource made. The next apply issues a new token.
terraform import pve_csi_token.prod k8s-csi-prod@pve
