// Package talosgate is the resource pve_talos_gate.
package talosgate

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/distro/talos"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

type gate struct{ lifecycle.Base }

func New() resource.Resource { return &gate{lifecycle.Named("talos_gate")} }

func (g *gate) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if resp.Diagnostics.Append(g.await(ctx, m)...); !resp.Diagnostics.HasError() {
		resp.State.Raw = req.Plan.Raw
	}
}

// Update keeps the old revision when it fails, so that the next apply stops here too.
func (g *gate) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, was model
	resp.Diagnostics.Append(req.State.Get(ctx, &was)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if m.Revision != was.Revision {
		resp.Diagnostics.Append(g.await(ctx, m)...)
	}
	if !resp.Diagnostics.HasError() {
		resp.State.Raw = req.Plan.Raw
	}
}

// Read asks nothing, so a control plane that is down blocks no plan.
func (*gate) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func (*gate) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

func (g *gate) await(ctx context.Context, m model) diag.Diagnostics {
	client, err := g.Connections.Kubernetes(ctx, m.Kubernetes)
	if err == nil && client == nil {
		err = problem.At("kubernetes", "The gate has no Kubernetes access", "Set kubernetes, with the control plane's own address as its server.")
	}
	if err == nil {
		steady := time.Duration(m.SteadySeconds) * time.Second
		limited, cancel := wait.WithTimeout(ctx, steady+time.Duration(m.TimeoutSeconds)*time.Second, "timeout_seconds")
		defer cancel()
		err = talos.AwaitSteady(limited, client, steady)
	}
	return kit.Diagnose("Cannot wait for the control plane", err)
}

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
