# The id is the group's name. Only a group that this provider made can be imported.
terraform import pve_ha_group.control_planes prod-cp
