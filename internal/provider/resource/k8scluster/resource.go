// Package k8scluster is the resource pve_k8s_cluster.
package k8scluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/manifests"
	"terraform-provider-pve/internal/cluster/readiness"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

const defaultTimeout = 30 * time.Minute

type clusterResource struct{ lifecycle.Base }

var (
	_ resource.ResourceWithConfigure  = (*clusterResource)(nil)
	_ resource.ResourceWithModifyPlan = (*clusterResource)(nil)
)

func New() resource.Resource {
	return lifecycle.Track(&clusterResource{lifecycle.Named("k8s_cluster")})
}

func (r *clusterResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var plan, state *model
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	lifecycle.NoteSuccessor(ctx, req, resp, true)
	switch {
	case plan == nil && !state.tearsDown():
	case plan == nil:
		resp.Diagnostics.Append(kit.Diagnose("Cannot plan the teardown", r.Connections.PlanTeardown(ctx, state.Name.ValueString(), state.nodeNames()))...)
	case !r.Connections.HasKubernetes(plan.Kubernetes):
		resp.Diagnostics.Append(kit.Diagnose("", noAccess())...)
	default:
		if state != nil && plan.Kubernetes.Equal(state.Kubernetes) && plan.IfRunning.Equal(state.IfRunning) {
			// A provider that is configured from it must not lose its connection over an added node.
			plan.Kubeconfig = state.Kubeconfig
		}
		if state == nil || !plan.Manifests.Equal(state.Manifests) {
			err := manifests.Check(plan.entries(ctx, plan.manifestNames()))
			resp.Diagnostics.Append(kit.Diagnose("", r.Connections.HoldBackFor(ctx, "cluster "+plan.Name.ValueString(), err))...)
		}
		if state != nil {
			resp.Diagnostics.Append(kit.Diagnose("", r.Connections.HoldBack(ctx, r.noteStaying(ctx, *state)))...)
		}
		plan.Drift = types.MapNull(types.StringType)
		resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
	}
}

// noteStaying tells the rest of the plan that this is no teardown, and returns what that refuses.
func (r *clusterResource) noteStaying(ctx context.Context, m model) error {
	client, _ := r.client(ctx, m) // Without one there is nothing to look at.
	f := r.Connections.Forecast()
	return errors.Join(f.NoteStaying(ctx, client), f.NoteRunning(ctx, client))
}

func noAccess() error {
	return problem.At("kubernetes", "The cluster has no Kubernetes access", "Set kubernetes on this resource or on the provider, or set PVE_KUBECONFIG.")
}

func (r *clusterResource) client(ctx context.Context, m model) (*kube.Client, error) {
	client, err := r.Connections.Kubernetes(ctx, m.Kubernetes)
	if client == nil && err == nil {
		return nil, noAccess()
	}
	return client, err
}

// readyClient waits for the API server, and for no node.
func (r *clusterResource) readyClient(ctx context.Context, m model) (*kube.Client, error) {
	client, err := r.client(ctx, m)
	if err == nil {
		err = readiness.WaitReady(ctx, client, nil)
	}
	return client, err
}

// Create saves nothing when it fails: destroying a tainted cluster would declare a teardown.
func (r *clusterResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	limit, diags := m.Timeouts.Create(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.create")
	defer cancel()
	inventory := manifests.Inventory{}
	err := r.endTeardown(ctx, m)
	if err == nil {
		err = r.applyManifests(ctx, m, model{}, inventory, "")
	}
	if err == nil {
		err = r.waitForNodes(ctx, &m, m.nodeNames())
	}
	if resp.Diagnostics.Append(kit.Diagnose("Cannot create the cluster "+m.Name.ValueString(), err)...); err == nil {
		kit.SavePrivate(ctx, resp.Private, inventoryKey, inventory, &resp.Diagnostics)
		r.recordUID(ctx, m, m, resp.Private, &resp.Diagnostics)
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// waitForNodes waits for some nodes, and then fills in the kubeconfig.
func (r *clusterResource) waitForNodes(ctx context.Context, m *model, names []string) error {
	if m.IfRunning.ValueBool() {
		if m.Kubeconfig.IsUnknown() {
			m.Kubeconfig = types.StringNull()
		}
		return nil
	}
	client, err := r.client(ctx, *m)
	if err == nil && len(names) > 0 {
		wait := readiness.WaitReady
		if m.WaitFor.ValueString() == registered {
			wait = readiness.WaitRegistered
		}
		err = wait(ctx, client, names)
	}
	if err != nil || !m.Kubeconfig.IsUnknown() {
		return err
	}
	text, err := client.Kubeconfig()
	m.Kubeconfig = types.StringValue(text)
	return err
}

// Read follows a kubeconfig file that has been renewed, and looks for the manifests' objects.
// It fetches no URL, and a cluster that is down blocks no plan.
func (r *clusterResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if m.Kubeconfig = types.StringUnknown(); r.waitForNodes(ctx, &m, nil) == nil {
		m.Drift = r.drift(ctx, m, loadInventory(ctx, req.Private))
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, prior model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	limit, diags := m.Timeouts.Update(ctx, defaultTimeout)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := wait.WithTimeout(ctx, limit, "timeouts.update")
	defer cancel()
	inventory := loadInventory(ctx, req.Private)
	err := r.applyManifests(ctx, m, prior, inventory, kit.LoadPrivate[string](ctx, req.Private, uidKey, &resp.Diagnostics))
	if err == nil {
		r.recordUID(ctx, m, prior, resp.Private, &resp.Diagnostics)
		if err = r.waitForNodes(ctx, &m, m.newNodes(prior)); err != nil {
			// The manifests are applied, so going back to the old ones must be a change.
			prior.Manifests = m.Manifests
			resp.Diagnostics.Append(resp.State.Set(ctx, prior)...)
		}
	}
	kit.SavePrivate(ctx, resp.Private, inventoryKey, inventory, &resp.Diagnostics)
	if resp.Diagnostics.Append(kit.Diagnose("Cannot update the cluster "+m.Name.ValueString(), err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	replacing := lifecycle.Successor[bool](ctx, req, resp)
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || replacing {
		return
	}
	uid := kit.LoadPrivate[string](ctx, req.Private, uidKey, &resp.Diagnostics)
	resp.Diagnostics.Append(kit.Diagnose("Cannot declare the teardown of "+m.Name.ValueString(), r.declareTeardown(ctx, m, uid))...)
}

// Locate leaves it to the teardown, which marks only VMs that are proven ours.
func (*clusterResource) Locate(context.Context, lifecycle.Stored) (proven, possible bool, err error) {
	return false, true, nil
}

// InProxmox is false for a resource that only applies manifests, to a cluster that it knows by name.
func (*clusterResource) InProxmox(ctx context.Context, state tfsdk.State) bool {
	var m model
	return !state.Get(ctx, &m).HasError() && (m.tearsDown() || !m.ClusterID.IsNull())
}
