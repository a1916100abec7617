package nodecleanup

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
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

const description = "Retires a Kubernetes node when it is destroyed: cordons the Node, evicts its pods within their disruption budgets, " +
	"takes a control plane out of etcd, powers the VM off and deletes the Node. Creating, updating and importing it change nothing in the cluster.\n\n" +
	"It serves VMs that cannot retire themselves: another provider's, or a `pve_k8s_node_vm` whose kubeconfig exists only after it does. " +
	"It does nothing to a running `pve_k8s_node_vm` that has Kubernetes access of its own.\n\n" +
	"Once a node has left the configuration its `drain` can no longer be edited. `PVE_FORCE_REMOVAL=name,name` then retires the named " +
	"nodes past disruption budgets, protected pods, an unreachable API server and a dead host.\n\n" +
	"~> Terraform orders whole blocks. `destroy -target` of one VM, or renaming this block without `moved`, destroys every instance of it " +
	"and so retires every node. The plan warns of each, except under `-replace`, which Terraform does not show to providers."

func (*cleanupResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: description,
		Attributes: kit.Attributes{
			"node_name": kit.Required.String("The Node's name, in any case. "+
				"Changing it replaces this resource, which retires the old node, unless `vm_uuid` is set and stays.", nodeNameRule),
			"vm_id": kit.Optional.Int64("The id of the node's VM, which any provider may manage. With it and `vm_uuid`, the VM is powered off before its Node is "+
				"deleted. Without them no Proxmox settings are needed, but the kubelet keeps running and registers again if it restarts; the Node is then known "+
				"by the system UUID that it had when first seen, so a later machine of that name is left alone. Defaults to none. "+
				"Changing it replaces this resource, which retires the old node. Adding or removing it does not.",
				int64validator.Between(proxmox.MinVMID, proxmox.MaxVMID), int64validator.AlsoRequires(path.MatchRoot("vm_uuid"))),
			"vm_uuid": kit.Optional.String("The VM's SMBIOS UUID, set together with `vm_id`. A VM or a Node with another UUID is never touched. "+
				"Defaults to none. Changing it replaces this resource, which retires the old node. Adding or removing it does not.",
				uuidRule, stringvalidator.AlsoRequires(path.MatchRoot("vm_id"))),
			"system_uuid": kit.Computed.String("Without `vm_id`, the system UUID that the Node had when first seen. Null until then."),
			"node_uid": kit.Computed.String("Without `vm_id`, the UID that the Node had when first seen. " +
				"It stands in for a system UUID that the Node does not report. Null until then."),
			"kubernetes": kubeattr.Attribute(),
			"drain":      kubeattr.DrainAttribute(),
			"etcd":       kubeattr.EtcdAttribute(),
		},
	}
}

var nodeNameRule = rule{
	accepts:     func(name string) bool { return len(validation.IsDNS1123Subdomain(strings.ToLower(name))) == 0 },
	Requirement: "a Node's name as `kubectl get nodes` prints it: letters, digits, hyphens and dots",
}

var uuidRule = rule{
	accepts:     regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`).MatchString,
	Requirement: "the UUID that `qm config VMID` prints after smbios1, such as 5f0c6f1e-8a53-4d0b-9c41-2b7e0d6a9f13",
}

// rule checks a string, in the configuration and in an import id alike.
type rule struct {
	kit.Requirement
	accepts func(string) bool
}

func (r rule) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if value := req.ConfigValue; kit.IsSet(value) && !r.accepts(value.ValueString()) {
		resp.Diagnostics.AddAttributeError(req.Path, fmt.Sprintf("The %s is not valid", req.Path),
			fmt.Sprintf("%s is %s. Set it to %s.", req.Path, value, r.Requirement))
	}
}
