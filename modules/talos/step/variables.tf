variable "nodes" {
  description = "The control plane whose turn this is, by name, or none."
  type        = map(object({ talos = string, kubernetes = string, patches = list(string) }))
}

variable "shared" {
  description = "What all control planes have in common."
  type = object({
    base       = string
    client     = object({ ca_certificate = string, client_certificate = string, client_key = string })
    kubeconfig = string
    apply_mode = string
    gate       = object({ enabled = bool, steady_seconds = number, timeout_seconds = number })
  })
}
