package k8scluster

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
)

const registered = "registered"

type model struct {
	Name       types.String   `tfsdk:"name"`
	ClusterID  types.String   `tfsdk:"cluster_id"`
	Kubernetes types.Object   `tfsdk:"kubernetes"`
	NodeNames  types.Set      `tfsdk:"node_names"`
	MachineIDs types.Map      `tfsdk:"machine_ids"`
	IfRunning  types.Bool     `tfsdk:"if_running"`
	WaitFor    types.String   `tfsdk:"wait_for"`
	Teardown   types.Bool     `tfsdk:"teardown"`
	Manifests  types.Map      `tfsdk:"manifests"`
	Drift      types.Map      `tfsdk:"drift"`
	Kubeconfig types.String   `tfsdk:"kubeconfig"`
	Timeouts   timeouts.Value `tfsdk:"timeouts"`
}

func (m model) tearsDown() bool {
	return !m.IfRunning.ValueBool() && (m.Teardown.IsNull() || m.Teardown.ValueBool())
}

func (m model) nodeNames() []string { return kit.Strings(m.NodeNames.Elements()) }

// newNodes returns those that were added since prior, or that are now another machine.
func (m model) newNodes(prior model) []string {
	now, before, known := m.MachineIDs.Elements(), prior.MachineIDs.Elements(), prior.nodeNames()
	return slices.DeleteFunc(m.nodeNames(), func(name string) bool {
		return slices.Contains(known, name) && (before[name] == nil || now[name] == nil || before[name].Equal(now[name]))
	})
}

const description = "A cluster as a whole. Creating it applies its manifests and waits until its nodes can run pods. Destroying it changes no workload, but declares a teardown: " +
	"the nodes that are destroyed afterwards wait neither for disruption budgets nor for an API server that is gone, and still leave etcd in order. " +
	"The teardown lasts across interrupted runs, until this resource is created again.\n\n" +
	"Take `node_names` from the node resources, so that Terraform destroys this resource before them.\n\n" +
	"It has no import and needs none: for a cluster that is already running, create it. That finds the nodes Ready, and applies the manifests over the objects that are there.\n\n" +
	"~> `destroy -target` of one node destroys this resource too, since it depends on the node. " +
	"So that this waives no budget, set `teardown = false` and add a [`pve_k8s_teardown`](k8s_teardown.md), as the module does."

func (*clusterResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: description,
		Attributes: kit.Attributes{
			"name": kit.Required.String("The `cluster` of its node VMs. Changing it touches no node.", kit.ClusterNameLength),
			"cluster_id": kit.Optional.String("The `cluster_id` of its node VMs. Default: none. Changing it touches no node.",
				kit.ClusterIDLength),
			"kubernetes": kubeattr.Attribute(),
			"node_names": kit.Optional.StringSet("The Nodes to wait for; one that is added later is waited for then. "+
				"A teardown covers these and every node VM of the cluster. Default: wait only for the API server, and tear down every Node.",
				setvalidator.NoNullValues()),
			"machine_ids": kit.Optional.StringMap("For each of `node_names`, a text that changes when its VM is replaced, such as its `uuid`. " +
				"The Node is then waited for again. Default: none."),
			"if_running": kit.Optional.Bool("Apply the manifests only if the cluster already runs on the VMs of `name`, and wait for nothing. It declares no " +
				"teardown and has no `kubeconfig`. Set it on a second resource that does not depend on the nodes, with the CCM's and the CNI's manifests, so " +
				"that a roll that waits for those does not hold back their repair. Default `false`."),
			"wait_for": kit.Optional.String("What the Nodes must at least be: `ready` (the default), or `registered`, when the CNI is installed with this "+
				"resource's `kubeconfig`. With either it also waits until they [can run pods](../guides/addons.md#when-a-node-can-run-pods), and only warns if "+
				"that needs a CCM or CNI that is not installed yet. Changing it affects only nodes added later.", stringvalidator.OneOf("ready", registered)),
			"teardown": kit.Optional.Bool("Whether destroying it declares a teardown, and creating it ends one. Default `true`. " +
				"Set `false` on a second resource that only applies manifests to the same cluster. Changing it touches no node."),
			"manifests": manifestsAttribute(),
			"drift": kit.Computed.StringMap("The entries of `manifests` that the next apply applies again, each with the reason, " +
				"such as a deleted object. Null when there are none."),
			"kubeconfig": kit.Computed.Sensitive().String("A kubeconfig of one context that needs no other file, made from `kubernetes`. " +
				"It is known once the nodes are Ready, so what uses it waits for them."),
			"timeouts": timeouts.Attributes(ctx, timeouts.Opts{
				Create: true, CreateDescription: "How long to wait for the manifests and the nodes. Default `\"30m\"`.",
				Update: true, UpdateDescription: "How long to wait for changed manifests and added nodes. Default `\"30m\"`.",
			}),
		},
	}
}
