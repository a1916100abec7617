package sdn

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/core/api"
)

// Routes lists the operations.
func (s *State) Routes() []api.Route {
	apply, controllers, zones := &applyAPI{s}, &controllerAPI{s}, &zoneAPI{s}
	vnets, subnets, filters := &vnetAPI{s}, &subnetAPI{s}, &filterAPI{s}
	return slices.Concat(
		[]api.Route{api.On("GET "+basePath, nil, api.Needs("/sdn", "SDN.Audit"), index)},
		apply.routes(), apply.hostRoutes(), controllers.routes(), zones.routes(),
		vnets.routes(), subnets.routes(), subnets.ipamRoutes(), filters.routes(),
	)
}
