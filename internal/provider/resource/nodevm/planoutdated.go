package nodevm

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/provider/kit"
)

// foreseeOutdated plans the reason and the version, once `outdated` is planned, and lists the node.
func (p *planning) foreseeOutdated(ctx context.Context, change state.Change, mayRebuild bool) {
	plan, reason := &p.plan, change.OutdatedReason
	switch {
	case plan.Outdated.IsUnknown():
		plan.OutdatedReason = types.StringUnknown()
		reason = cmp.Or(reason, "perhaps, since its template or first-boot data is not known until apply")
	case !plan.Outdated.ValueBool():
		plan.OutdatedReason = types.StringNull()
	case p.unknown["cloud_init.revision_inputs_wo"]:
		plan.OutdatedReason = types.StringUnknown()
	default:
		plan.OutdatedReason = kit.StringOrNull(reason)
	}
	// A node can also turn out to have been upgraded in place.
	if mayRebuild || !plan.Bootstrap.Equal(p.state.Bootstrap) || !plan.OutdatedReason.Equal(p.state.OutdatedReason) {
		plan.KubernetesVersion = types.StringUnknown()
	}
	if p.spec.Bootstrap.Version == "" && p.state.KubernetesVersion.IsNull() && !p.unknown["bootstrap"] {
		plan.KubernetesVersion = types.StringNull()
	}
	if reason != "" {
		p.connections.Forecast().NoteOutdated(ctx, forecast.Outdated{Cluster: p.spec.Cluster, Name: p.spec.Name, Reason: reason, Rebuilt: change.Rebuild})
	}
}
