package secrets

import (
	"context"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/provider/kit"
)

// successorKey holds the affectedNodes of the new secrets. Terraform hands what the plan of a create has
// saved to the Delete of a replacement, which would otherwise erase the CAs before Create refuses.
const successorKey = "successor"

// affectedNodes says whose VMs would not trust new CAs. It is zero when the CA is not new.
type affectedNodes struct {
	Cluster   string   `json:"cluster,omitempty"`
	NodeNames []string `json:"node_names,omitempty"`
}

// affectedNodes is for a configuration, which alone has the write-only names.
func (m *model) affectedNodes() affectedNodes {
	if !m.CA.IsNull() || m.NodeNames.IsUnknown() {
		return affectedNodes{}
	}
	return affectedNodes{m.Cluster.ValueString(), kit.Strings(m.NodeNames.Elements())}
}

const namesListed = 3

// checkNotRunning refuses new CAs for a cluster that has VMs. Without Proxmox settings it cannot tell.
func (r *secretsResource) checkNotRunning(ctx context.Context, s affectedNodes) error {
	nodes, _ := r.Connections.Nodes()
	if nodes == nil || s.Cluster == "" {
		return nil
	}
	vms, err := nodes.Members.Existing(ctx, s.Cluster, s.NodeNames)
	if err != nil {
		return problem.Refuse("", "Cannot tell whether cluster "+s.Cluster+" exists already", "New CAs would lock its nodes out, so Proxmox has to answer first: %w", err)
	}
	if len(vms) == 0 {
		return nil
	}
	if len(vms) > namesListed {
		vms = append(vms[:namesListed], "and others")
	}
	return problem.Refuse("", "New CAs would lock out the running cluster "+s.Cluster,
		"Proxmox has its nodes: %s. They trust only the CAs that they were made with.\n\n"+
			"- If pve_k8s_secrets is tainted, run `tofu untaint` (or `terraform untaint`) on it. The module's is module.NAME.pve_k8s_secrets.this[0].\n"+
			"- If you renamed the module block or the resource, add a moved block from the old address to the new one.\n"+
			"- If distribution was changed, set it back.\n"+
			"- If the secrets have left the state, restore the state. With a copy of their bundle, save it in a file and import that file's path.\n"+
			"- If a VM was given up with its dead host, run with "+drain.ForceRemovalVariable+" set to its name.\n"+
			"- For a new cluster, choose another name, or destroy the old one first: by hand if its state is lost, and with -refresh=false outside the module.",
		strings.Join(vms, ", "))
}
