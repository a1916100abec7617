package nodecleanup

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type model struct {
	NodeName   types.String `tfsdk:"node_name"`
	VMID       types.Int64  `tfsdk:"vm_id"`
	VMUUID     types.String `tfsdk:"vm_uuid"`
	Kubernetes types.Object `tfsdk:"kubernetes"`
	Drain      types.Object `tfsdk:"drain"`
	Etcd       types.Object `tfsdk:"etcd"`
	SystemUUID types.String `tfsdk:"system_uuid"`
	NodeUID    types.String `tfsdk:"node_uid"`
}

// name is in lower case, as a kubelet makes its hostname.
func (m model) name() string { return strings.ToLower(m.NodeName.ValueString()) }

func (m model) hasVM() bool { return !m.VMID.IsNull() }

func (m model) vmID() int { return int(m.VMID.ValueInt64()) }

// replacedBy returns the attributes by which planned names, or may name, another node than m.
// Learning or forgetting which VM the node runs on makes it no other node.
func (m model) replacedBy(planned model) (changed path.Paths) {
	// Correcting the name of a VM's Node must not retire that very VM.
	if planned.name() != m.name() && (!m.hasVM() || !strings.EqualFold(planned.VMUUID.ValueString(), m.VMUUID.ValueString())) {
		changed.Append(path.Root("node_name"))
	}
	if !m.hasVM() || !planned.hasVM() {
		return changed
	}
	if !planned.VMID.Equal(m.VMID) {
		changed.Append(path.Root("vm_id"))
	}
	if !strings.EqualFold(planned.VMUUID.ValueString(), m.VMUUID.ValueString()) {
		changed.Append(path.Root("vm_uuid"))
	}
	return changed
}
