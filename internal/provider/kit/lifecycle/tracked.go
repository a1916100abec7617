package lifecycle

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/kit"
)

const originKey = "proxmox"

// Resource is one that lives in Proxmox. It embeds Base.
type Resource interface {
	resource.ResourceWithConfigure
	// Locate looks for the object of a state that does not record its Proxmox, and may use API and Nodes.
	// The object is proven by a UUID or a mark, and possible if it is out of reach or has only a name.
	Locate(context.Context, Stored) (proven, possible bool, err error)
	Embedded() *Base
}

// Stored is a resource's state.
type Stored struct {
	State   tfsdk.State
	Private kit.PrivateState
	Diags   *diag.Diagnostics
}

// Get fills a model from the state.
func (s Stored) Get(ctx context.Context, model any) { s.Diags.Append(s.State.Get(ctx, model)...) }

// Optional is a Resource that lives in Proxmox only with some configurations.
type Optional interface {
	InProxmox(context.Context, tfsdk.State) bool
}

// Tracked keeps a resource to the Proxmox that it was made in. It records that in the private state,
// and checks it ahead of every call. It also reports each call's problem.Warn as warnings.
type Tracked struct{ Resource }

func Track(r Resource) *Tracked { return &Tracked{r} }

// inProxmox is false without a usable connection, which the resource itself explains or does without.
func (r *Tracked) inProxmox(ctx context.Context, state tfsdk.State) bool {
	optional, is := r.Resource.(Optional)
	return r.Embedded().API != nil && (!is || optional.InProxmox(ctx, state))
}

// checkOrigin checks the Proxmox, and records it once it is proven. A response's private state starts as the request's.
func (r *Tracked) checkOrigin(ctx context.Context, state tfsdk.State, private kit.PrivateState, diags *diag.Diagnostics) bool {
	if !r.inProxmox(ctx, state) {
		return true
	}
	recorded := kit.LoadPrivate[string](ctx, private, originKey, diags)
	record, err := r.Embedded().Connections.CheckOrigin(ctx, recorded, func() (connection.Evidence, error) {
		ctx, _ := problem.Collect(ctx) // The call that follows gives the same warnings.
		proven, possible, err := r.Locate(ctx, Stored{state, private, diags})
		return connection.EvidenceOf(proven, possible), err
	})
	if diags.Append(kit.Diagnose("Cannot tell which Proxmox this is", err)...); record != recorded {
		kit.SavePrivate(ctx, private, originKey, record, diags)
	}
	return !diags.HasError()
}

// recordOrigin records this Proxmox for a resource that is being created or imported.
func (r *Tracked) recordOrigin(ctx context.Context, state tfsdk.State, private kit.PrivateState, diags *diag.Diagnostics) bool {
	if !r.inProxmox(ctx, state) {
		return true
	}
	identity, err := r.Embedded().Connections.Identity(ctx)
	if diags.Append(kit.Diagnose("Cannot tell which Proxmox this is", err)...); identity != "" {
		kit.SavePrivate(ctx, private, originKey, identity, diags)
	}
	return !diags.HasError()
}

// ModifyPlan stops a plan that was not refreshed, before anything that lives elsewhere is destroyed.
func (r *Tracked) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	if !req.State.Raw.IsNull() && !r.checkOrigin(ctx, req.State, resp.Private, &resp.Diagnostics) {
		return
	}
	if !req.Plan.Raw.IsNull() {
		r.Embedded().Connections.NoteEdit()
	}
	if inner, ok := r.Resource.(resource.ResourceWithModifyPlan); ok {
		inner.ModifyPlan(ctx, req, resp)
	}
	// The Delete of a tainted resource gets only the private state that is planned for its successor.
	if req.State.Raw.IsNull() && !resp.Diagnostics.HasError() {
		r.recordOrigin(ctx, tfsdk.State(req.Plan), resp.Private, new(diag.Diagnostics))
	}
}

func (r *Tracked) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	if r.recordOrigin(ctx, tfsdk.State(req.Plan), resp.Private, &resp.Diagnostics) && r.Embedded().mayChange(&resp.Diagnostics) {
		r.Resource.Create(ctx, req, resp)
	}
}

func (r *Tracked) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	r.Embedded().Connections.NoteEdit()
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	if r.checkOrigin(ctx, req.State, resp.Private, &resp.Diagnostics) && r.Embedded().mayRead(&resp.Diagnostics) {
		r.Resource.Read(ctx, req, resp)
	}
}

func (r *Tracked) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	if r.checkOrigin(ctx, req.State, resp.Private, &resp.Diagnostics) && r.Embedded().mayChange(&resp.Diagnostics) {
		r.Resource.Update(ctx, req, resp)
	}
}

func (r *Tracked) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	if r.checkOrigin(ctx, req.State, resp.Private, &resp.Diagnostics) && r.Embedded().mayImportOrDelete(&resp.Diagnostics) {
		r.Resource.Delete(ctx, req, resp)
	}
}

// The framework finds a resource's optional methods by its type, so each is passed on here.
var (
	_ resource.ResourceWithConfigValidators = (*Tracked)(nil)
	_ resource.ResourceWithValidateConfig   = (*Tracked)(nil)
	_ resource.ResourceWithModifyPlan       = (*Tracked)(nil)
	_ resource.ResourceWithMoveState        = (*Tracked)(nil)
	_ resource.ResourceWithUpgradeState     = (*Tracked)(nil)
)

func (r *Tracked) ConfigValidators(ctx context.Context) []resource.ConfigValidator {
	if inner, ok := r.Resource.(resource.ResourceWithConfigValidators); ok {
		return inner.ConfigValidators(ctx)
	}
	return nil
}

func (r *Tracked) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	if inner, ok := r.Resource.(resource.ResourceWithValidateConfig); ok {
		inner.ValidateConfig(ctx, req, resp)
	}
}

func (r *Tracked) MoveState(ctx context.Context) []resource.StateMover {
	if inner, ok := r.Resource.(resource.ResourceWithMoveState); ok {
		return inner.MoveState(ctx)
	}
	return nil
}

func (r *Tracked) UpgradeState(ctx context.Context) map[int64]resource.StateUpgrader {
	if inner, ok := r.Resource.(resource.ResourceWithUpgradeState); ok {
		return inner.UpgradeState(ctx)
	}
	return nil
}
