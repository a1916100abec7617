package nodevm

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/firewall"
	"terraform-provider-pve/internal/pve/placement"
)

func (*nodeResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var config model
	if resp.Diagnostics.Append(config.load(ctx, req.Config.Raw)...); resp.Diagnostics.HasError() {
		return
	}
	desired, specErr := config.spec()
	unknown, err := unknownAttributes(req.Config.Raw)
	for _, attribute := range problem.Blamed(specErr) { // No further check can go by these.
		parts := strings.FieldsFunc(attribute, func(r rune) bool { return r == '.' || r == '[' })
		unknown[parts[0]], unknown[strings.Join(parts[:min(len(parts), 2)], ".")] = true, true
	}
	err = errors.Join(specErr, err, desired.Validate(ctx, unknown))
	resp.Diagnostics.Append(kit.Diagnose("Invalid node configuration", err)...)
}

func unknownAttributes(config tftypes.Value) (spec.Unknown, error) {
	var attributes map[string]tftypes.Value
	err := config.As(&attributes)
	unknown := spec.Unknown{}
	for name, value := range attributes {
		if !value.IsFullyKnown() {
			unknown[name] = true
		}
		var members map[string]tftypes.Value
		if value.IsKnown() && value.Type().Is(tftypes.Object{}) && value.As(&members) == nil {
			for member, inner := range members {
				if !inner.IsFullyKnown() {
					unknown[name+"."+member] = true
				}
			}
		}
	}
	return unknown, err
}

const (
	minMemoryMiB, maxMemoryMiB = 128, 16 << 20
	maxDiskGiB                 = 128 << 10
)

type plausibleMemory struct{ kit.Requirement }

func (plausibleMemory) ValidateInt64(_ context.Context, req validator.Int64Request, resp *validator.Int64Response) {
	var fix string
	switch value := req.ConfigValue.ValueInt64(); {
	case !kit.IsSet(req.ConfigValue) || value >= minMemoryMiB && value <= maxMemoryMiB:
		return
	case value > 0 && value < minMemoryMiB:
		fix = fmt.Sprintf("No node boots in %d MiB. For %[1]d GiB, set memory_mib = %d.", value, value*1024)
	default:
		fix = fmt.Sprintf("Set memory_mib from %d to %d.", minMemoryMiB, maxMemoryMiB)
	}
	resp.Diagnostics.AddAttributeError(req.Path, "memory_mib is in MiB", fix)
}

type plausibleDisk struct{ kit.Requirement }

func (plausibleDisk) ValidateFloat64(_ context.Context, req validator.Float64Request, resp *validator.Float64Response) {
	value := req.ConfigValue.ValueFloat64()
	if kit.IsSet(req.ConfigValue) && (value <= 0 || value > maxDiskGiB) {
		resp.Diagnostics.AddAttributeError(req.Path, "Disk sizes are in GiB", fmt.Sprintf("Set %s above 0 and to at most %d.", req.Path, maxDiskGiB))
	}
}

type notTheCSIOwner struct{ kit.Requirement }

func (notTheCSIOwner) ValidateInt64(_ context.Context, req validator.Int64Request, resp *validator.Int64Response) {
	if req.ConfigValue.ValueInt64() == placement.CSIOwnerID {
		resp.Diagnostics.AddAttributeError(req.Path, fmt.Sprintf("The id %d is the CSI driver's", placement.CSIOwnerID),
			"Its persistent volumes are named for this id, and destroying a VM that has it can delete them. Set another vm_id, or remove it.")
	}
}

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
