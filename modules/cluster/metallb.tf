# The addresses of LoadBalancer Services. MetalLB itself is among the add-ons.

locals {
  has_ingress      = length(local.layout.ingress_pool) > 0
  external_ingress = try(length(local.network.external.ingress_pool), 0) > 0

  # MetalLB's webhook admits a pool only once its controller runs. Waiting for that would hang an apply that leaves
  # the CNI or the CCM to something which needs its kubeconfig.
  pods_can_start = local.has.ccm && !local.installs.ccm ? false : local.has_cni ? true : local.supplies_cni

  # Conditions and not operators, with which the result would be unknown whenever pods_can_start is.
  applies_pool = !local.installs.metallb ? false : try(local.addons.metallb.install, null) == true ? true : local.pods_can_start
}

data "pve_metallb_config" "this" {
  count = local.has_ingress ? 1 : 0

  name       = var.name
  addresses  = local.layout.ingress_pool
  interfaces = local.external_ingress ? ["eth1"] : null

  node_addresses = concat(values(local.layout.addresses), local.joined_addresses)
  gateway        = local.external_ingress ? local.network.external.gateway : local.layout.gateway
  api_vip        = local.layout.api_vip
  dhcp_range     = local.network.dhcp_range
}

check "ingress_pool_is_applied" {
  assert {
    condition     = local.founds && local.installs.metallb ? local.applies_pool : true
    error_message = "MetalLB gets no address pool yet: it cannot start before the CNI and the CCM, and the module does not install both. Once they run, set addons.metallb.install = true. Or set it to false, install MetalLB yourself, and apply the output metallb_manifest."
  }
}
