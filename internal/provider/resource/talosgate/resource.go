// Package talosgate is the resource pve_talos_gate.
package talosgate

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/distro/talos"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

type gate struct{ lifecycle.Base }

// New returns the resource.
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
