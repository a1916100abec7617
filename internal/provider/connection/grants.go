package connection

import (
	"context"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/token"
)

// grantDisks only warns: the node is of use without volumes, and the token's next plan shows the missing ACL.
func (s *Set) grantDisks(ctx context.Context, desired spec.Node) {
	if err := token.GrantNewNode(ctx, s.api, desired.Cluster, desired.Pool); err != nil {
		problem.Warn(ctx, problem.New("The CSI driver may not attach volumes to "+desired.Name+" yet",
			"Its user could not be granted the VM's disks: %w. The next apply of its pve_csi_token does that.", err))
	}
}
