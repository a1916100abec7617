import {
  to = pve_ha_group.control_planes
  identity = {
    name = "prod-cp"
  }
}
