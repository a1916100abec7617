package hagroup

import (
	"context"
	"fmt"
	"math"

	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
)

const highestPriority = 1000

type wholePriority struct{}

func (wholePriority) Description(context.Context) string {
	return fmt.Sprintf("a whole number from 0 to %d", highestPriority)
}

func (v wholePriority) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v wholePriority) ValidateFloat64(ctx context.Context, req validator.Float64Request, resp *validator.Float64Response) {
	if n := req.ConfigValue.ValueFloat64(); n < 0 || n > highestPriority || n != math.Trunc(n) {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid priority", fmt.Sprintf("%s is %v. Set it to %s.", req.Path, n, v.Description(ctx)))
	}
}
