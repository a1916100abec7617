package nodevm

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/firewall"
)

// atMost bounds a list, a set or a map. Unlike the framework's validators, it names the way out.
type atMost struct {
	limit     int
	what, fix string
}

var (
	fewNICs      = atMost{maxNICs, "NICs", "That is all that Proxmox allows. Carry more networks as VLANs on one NIC."}
	fewDataDisks = atMost{spec.MaxDataDisks, "data disks", "Use fewer and larger ones, or persistent volumes."}
	fewRules     = atMost{firewall.MaxRules, "firewall rules", "Join neighbouring ports into ranges, as in \"30000-32767\"."}
	fewSources   = atMost{firewall.MaxRules, "firewall sources", "Merge them into wider CIDRs or ranges."}
)

func (v atMost) Description(context.Context) string {
	return fmt.Sprintf("at most %d %s", v.limit, v.what)
}

func (v atMost) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v atMost) ValidateList(_ context.Context, req validator.ListRequest, resp *validator.ListResponse) {
	v.check(req.Path, len(req.ConfigValue.Elements()), &resp.Diagnostics)
}

func (v atMost) ValidateSet(_ context.Context, req validator.SetRequest, resp *validator.SetResponse) {
	v.check(req.Path, len(req.ConfigValue.Elements()), &resp.Diagnostics)
}

func (v atMost) ValidateMap(_ context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	v.check(req.Path, len(req.ConfigValue.Elements()), &resp.Diagnostics)
}

func (v atMost) check(at path.Path, count int, diagnostics *diag.Diagnostics) {
	if count > v.limit {
		diagnostics.AddAttributeError(at, "Too many "+v.what, fmt.Sprintf("%s has %d, and a node may have at most %d. %s", at, count, v.limit, v.fix))
	}
}
