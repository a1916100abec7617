package k8scluster

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

// Seek leaves it to the teardown, which marks only VMs that are proven ours.
func (*clusterResource) Seek(context.Context, lifecycle.Stored) (connection.Evidence, error) {
	return connection.Unsure, nil
}

// InProxmox is false for a resource that only applies manifests, to a cluster that it knows by name.
func (*clusterResource) InProxmox(ctx context.Context, state tfsdk.State) bool {
	var m model
	return !state.Get(ctx, &m).HasError() && (m.tearsDown() || !m.ClusterID.IsNull())
}
