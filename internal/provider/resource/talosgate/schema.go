package talosgate

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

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
	resp.Schema = schema.Schema{MarkdownDescription: description, Attributes: map[string]schema.Attribute{
		"revision":   schema.StringAttribute{Required: true, MarkdownDescription: "Any text that changes with the node's configuration, such as its hash. Changing it makes the gate wait again."},
		"kubernetes": kubeattr.Attribute(),
		"steady_seconds": schema.Int64Attribute{
			Optional: true, Computed: true, Default: int64default.StaticInt64(60), Validators: []validator.Int64{int64validator.Between(0, day)},
			MarkdownDescription: "For how many seconds `/readyz` must pass without a break. It must outlast the time that Talos takes to begin a restart. " +
				"Default 60. Changing it starts no wait.",
		},
		"timeout_seconds": schema.Int64Attribute{
			Optional: true, Computed: true, Default: int64default.StaticInt64(900), Validators: []validator.Int64{int64validator.Between(1, day)},
			MarkdownDescription: "How many seconds to wait, on top of `steady_seconds`. Default 900. Changing it starts no wait.",
		},
	}}
}
