// Package k8scluster is the resource pve_k8s_cluster.
package k8scluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/manifests"
	"terraform-provider-pve/internal/cluster/readiness"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/cluster/teardown"
	"terraform-provider-pve/internal/node/members"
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

// declareTeardown writes to this run, to the VMs' marks and to the Nodes, as far as each is proven ours.
func (r *clusterResource) declareTeardown(ctx context.Context, m model, recordedUID string) error {
	if !m.tearsDown() {
		teardown.AwaitDeclaring() // The nodes of other provider aliases go next, and cannot wait for it themselves.
		return nil
	}
	var c rollout.Cluster
	c.Client, _ = r.client(ctx, m) // The API server may be gone already, which is one of the things that a teardown is for.
	found, answered := c.TryListNodes(ctx)
	nodes, err := r.nodes()
	var vms []members.Member
	if nodes != nil {
		vms, err = nodes.Members.OwnedVMs(ctx, m.cluster())
	}
	if err != nil {
		return err
	}
	foreign := false
	if answered {
		vms, foreign = m.provenOurs(vms, found, kubenode.ClusterUID(ctx, c.Client), recordedUID)
	}
	names := r.Connections.DeclareTeardown(ctx, vms, m.nodeNames())
	switch {
	case c.Client == nil || foreign || !answered:
	case m.NodeNames.IsNull():
		teardown.Annotate(ctx, c.Client, m.Name.ValueString(), nil)
	case len(names) > 0:
		teardown.Annotate(ctx, c.Client, m.Name.ValueString(), names)
	}
	return ctx.Err()
}

// provenOurs returns the VMs that a teardown may mark, and whether the Nodes are another cluster's.
// uid is that of the cluster that answered, and recordedUID that of the one last applied to.
func (m model) provenOurs(vms []members.Member, found []corev1.Node, uid, recordedUID string) (ours []members.Member, foreign bool) {
	evidence := knownMachines(vms, m.nodeNames())
	uidChanged := uid != "" && recordedUID != "" && uid != recordedUID
	own := kubenode.IsOwnCluster(found, evidence) || uid != "" && uid == recordedUID
	foreign = !own && (uidChanged || kubenode.IsOtherCluster(found, evidence))
	if m.ClusterID.IsNull() && (own || foreign && !uidChanged) {
		// Without an id the marks may be those of another cluster of this name, and only a Node shows that they are not.
		vms = slices.DeleteFunc(vms, func(vm members.Member) bool {
			return !vm.Node().IsAmong(found) && (foreign || !slices.Contains(m.nodeNames(), vm.Node().Name))
		})
	}
	return vms, foreign
}

func (r *clusterResource) endTeardown(ctx context.Context, m model) error {
	if !m.tearsDown() {
		return nil
	}
	names := m.nodeNames()
	nodes, err := r.nodes()
	if nodes != nil {
		err = nodes.Members.EndTeardown(ctx, m.cluster())
	}
	if err != nil {
		return err
	}
	r.Connections.Queues().SetTeardown(names, false)
	client, err := r.readyClient(ctx, m)
	if err == nil {
		err = r.checkOwnCluster(ctx, client, m, model{}, "")
	}
	if err != nil {
		return err
	}
	return teardown.Cancel(ctx, client, m.Name.ValueString(), names)
}
