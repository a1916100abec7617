# The id is the path of a file that holds a saved `bundle`.
tofu import pve_k8s_secrets.prod ./prod.bundle
