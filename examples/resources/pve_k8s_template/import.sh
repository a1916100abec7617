# The id is the name of a template that this resource built.
terraform import pve_k8s_template.noble noble
