package kit

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// PrivateState is the framework's private state, whose type it does not export.
type PrivateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// LoadPrivate returns the zero value for a key that is not there.
func LoadPrivate[T any](ctx context.Context, state PrivateState, key string, diags *diag.Diagnostics) (value T) {
	data, more := state.GetKey(ctx, key)
	if diags.Append(more...); len(data) > 0 {
		if err := json.Unmarshal(data, &value); err != nil {
			diags.AddError("The resource's private state is damaged", err.Error()+". Remove the resource from the state and import it again.")
		}
	}
	return value
}

func SavePrivate[T any](ctx context.Context, state PrivateState, key string, value T, diags *diag.Diagnostics) {
	data, err := json.Marshal(value)
	if err != nil {
		diags.AddError("The resource's private state cannot be saved", err.Error())
		return
	}
	diags.Append(state.SetKey(ctx, key, data)...)
}
