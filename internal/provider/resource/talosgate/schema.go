package talosgate

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
)

type model struct {
	Revision       string       `tfsdk:"revision"`
	Kubernetes     types.Object `tfsdk:"kubernetes"`
	SteadySeconds  int64        `tfsdk:"steady_seconds"`
	TimeoutSeconds int64        `tfsdk:"timeout_seconds"`
}

const description = "Holds back what depends on it until one control plane's API server and etcd are steadily ready. " +
	"`talos_machine_configuration_apply` returns as soon as Talos accepts a configuration, so put a gate between one control plane's and the next, " +
	"with that control plane's own address as `kubernetes.server`.\n\n" +
	"It waits when it is created and when `revision` changes, and again at each apply until a wait succeeds. " +
	"Planning, refreshing and destroying it dial nothing. It stands for no object, so it has no import. See the [Talos guide](../guides/talos.md)."

const day = 24 * 60 * 60

func (*gate) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{MarkdownDescription: description, Attributes: kit.Attributes{
		"revision":   kit.Required.String("Any text that changes with the node's configuration, such as its hash. Changing it makes the gate wait again."),
		"kubernetes": kubeattr.Attribute(),
		"steady_seconds": kit.Int64WithDefault(60, "For how many seconds `/readyz` must pass without a break. "+
			"It must outlast the time that Talos takes to begin a restart. Default 60. Changing it starts no wait.", int64validator.Between(0, day)),
		"timeout_seconds": kit.Int64WithDefault(900, "How many seconds to wait, on top of `steady_seconds`. Default 900. Changing it starts no wait.",
			int64validator.Between(1, day)),
	}}
}
