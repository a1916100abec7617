// Package kit converts between plain Go and the plugin framework: errors to diagnostics, Go values
// to attribute values and private state, and rules to validators.
package kit

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"terraform-provider-pve/internal/base/problem"
)

// Diagnose returns one diagnostic for each error joined in err. The summary heads those that are not
// a problem.Problem and so bring none of their own.
func Diagnose(summary string, err error) diag.Diagnostics {
	var diags diag.Diagnostics
	for _, part := range problem.Parts(err) {
		var p *problem.Problem
		switch {
		case !errors.As(part, &p) && errors.Is(part, context.Canceled):
			diags.AddError(summary, "Terraform was interrupted. Run it again to go on.")
		case p == nil:
			diags.AddError(summary, part.Error())
		case p.Attribute == "":
			diags.AddError(p.Summary, p.Detail)
		default:
			diags.AddAttributeError(attributePath(p.Attribute), p.Summary, detailNamingAttribute(p))
		}
	}
	return diags
}

// CollectWarnings returns a context that collects warnings, and a function to defer that adds them to diags.
func CollectWarnings(ctx context.Context, diags *diag.Diagnostics) (context.Context, func()) {
	ctx, warnings := problem.Collect(ctx)
	return ctx, func() {
		for _, p := range warnings.List() {
			if p.Attribute == "" {
				diags.AddWarning(p.Summary, p.Detail)
			} else {
				diags.AddAttributeWarning(attributePath(p.Attribute), p.Summary, detailNamingAttribute(p))
			}
		}
	}
}

// detailNamingAttribute names the attribute in the text too, since the source line that Terraform quotes may
// be a module's and not the user's.
func detailNamingAttribute(p *problem.Problem) string {
	if strings.Contains(p.Detail, p.Attribute) {
		return p.Detail
	}
	return p.Attribute + ": " + p.Detail
}

var pathStep = regexp.MustCompile(`(\w+)|\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\]`)

func attributePath(attribute string) path.Path {
	p := path.Empty()
	for _, step := range pathStep.FindAllStringSubmatch(attribute, -1) {
		if index, err := strconv.Atoi(step[2]); err == nil {
			p = p.AtListIndex(index)
		} else if key, err := strconv.Unquote(step[3]); err == nil {
			p = p.AtMapKey(key)
		} else {
			p = p.AtName(step[1])
		}
	}
	return p
}
