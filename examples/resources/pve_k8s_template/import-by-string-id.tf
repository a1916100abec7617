import {
  to = pve_k8s_template.noble
  id = "noble"
}
