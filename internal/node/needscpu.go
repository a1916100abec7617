package node

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-pve/internal/permission"
)

// onCPUModel adds what custom CPU models take: the one that is cloned, and the one that is then set.
func (s *Service) onCPUModel(ctx context.Context, n *needs, cloned, set string) {
	const prefix = "custom-"
	var models []string
	for _, cpuType := range slices.Compact([]string{cloned, set}) {
		if model, custom := strings.CutPrefix(cpuType, prefix); custom {
			models = append(models, model)
		}
	}
	if len(models) == 0 {
		return
	}
	version, err := s.api.Version(ctx)
	earlier := slices.ContainsFunc([]string{"8.", "9.0.", "9.1."}, func(release string) bool { return strings.HasPrefix(version, release) })
	switch {
	case err != nil: // Proxmox still checks at apply.
	case !earlier:
		n.on(permission.UseCPUModel, "/mapping/cpu/", models...)
	case set != cloned && strings.HasPrefix(set, prefix):
		n.list = append(n.list, permission.SeeCPUModels.Here())
	}
}
