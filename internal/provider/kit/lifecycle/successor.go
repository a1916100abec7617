package lifecycle

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/provider/kit"
)

const (
	existsKey    = "exists"
	successorKey = "successor"
)

// NoteSuccessor lets Delete tell a replacement from a removal, which Terraform does not. It plans a
// replacement's new half with the private state that it has just planned for the old one, and hands
// the result to Delete. A tainted resource gets no first call, and so counts as removed.
func NoteSuccessor[T any](ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse, successor T) {
	if PlansSuccessor(ctx, req, resp) {
		kit.SavePrivate(ctx, resp.Private, successorKey, successor, &resp.Diagnostics)
		return
	}
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, successorKey, nil)...)
	kit.SavePrivate(ctx, resp.Private, existsKey, !req.State.Raw.IsNull(), &resp.Diagnostics)
}

// PlansSuccessor tells the plan of a replacement's new half, unless the old one is tainted.
func PlansSuccessor(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) bool {
	return req.State.Raw.IsNull() && kit.LoadPrivate[bool](ctx, req.Private, existsKey, &resp.Diagnostics)
}

// Successor returns what NoteSuccessor was given, or the zero value for a removal.
func Successor[T any](ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) T {
	return kit.LoadPrivate[T](ctx, req.Private, successorKey, &resp.Diagnostics)
}
