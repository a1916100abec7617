package privileges

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pve/permission"
)

// onCPUModel adds what custom CPU models take: the one that is cloned, and the one that is then set.
func (n *needs) onCPUModel(ctx context.Context, cloned, set string) {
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
	version, err := n.inventory.API.Version(ctx)
	switch {
	case err != nil: // Proxmox still checks at apply.
	case mapsCPUModels(version):
		n.on(permission.UseCPUModel, "/mapping/cpu/", models...)
	case set != cloned && strings.HasPrefix(set, prefix):
		n.list = append(n.list, permission.SeeCPUModels.Here())
	}
}

// mapsCPUModels tells whether a Proxmox version guards custom CPU models as it does resource mappings.
func mapsCPUModels(version string) bool {
	var numbers []int
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return slices.Compare(numbers, []int{9, 1, 15}) >= 0
}
