import {
  to = pve_ha_group.control_planes
  id = "prod-cp"
}
