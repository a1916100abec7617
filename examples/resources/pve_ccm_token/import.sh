# The id is the user that the resource made. The next apply issues a new token.
terraform import pve_ccm_token.prod k8s-ccm-prod@pve
