package ha

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/core/api"
)

// Routes lists the operations.
func (s *Manager) Routes() []api.Route {
	resources, groups, rules := s.resourceAPI(), &groupAPI{s.HA}, &ruleAPI{s.HA}
	status := &statusAPI{Cluster: s.Cluster, HAManager: s, HA: s.HA, VMs: s.VMs}
	return slices.Concat(
		resources.routes(), resources.moveRoutes(), groups.routes(), rules.routes(),
		status.routes(), status.armingRoutes(),
	)
}
