package pool

import (
	"context"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/pool"
)

const nameRule = "must be letters, digits, '.', '-' and '_', in at most three levels such as k8s/prod"

var validName = regexp.MustCompile(`^[A-Za-z0-9._-]+(/[A-Za-z0-9._-]+){0,2}$`)

type model struct {
	ID      types.String `tfsdk:"id"`
	Name    types.String `tfsdk:"name"`
	Comment types.String `tfsdk:"comment"`
}

// with takes over what Proxmox holds, but keeps the user's spelling of an unchanged comment.
func (m model) with(found *proxmox.Pool) model {
	m.ID, m.Name = types.StringValue(found.Name), types.StringValue(found.Name)
	if !pool.SameComment(m.Comment.ValueString(), found.Comment) {
		m.Comment = kit.StringOrNull(found.Comment)
	}
	return m
}

// Every pool's comment lies in user.cfg, which the whole cluster shares and whose size Proxmox caps.
const longestComment = 4096

func (*poolResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A Proxmox resource pool, which groups a cluster's VMs so that privileges can be granted on them alone. " +
			"VMs join it through their own `pool`. A pool that already exists is never taken over, and one that still has " +
			"members is not destroyed. Needs `Pool.Allocate` and `Pool.Audit` on `/pool/NAME`.",
		Attributes: kit.Attributes{
			"id": kit.Computed.String("The same as `name`."),
			"name": kit.StringThatReplaces("Letters, digits, `.`, `-` and `_`; Proxmox 9 wants a letter first. "+
				"`parent/child` nests a pool in one that exists, at most three levels deep. Changing it replaces the pool, which must be empty by then.",
				stringvalidator.RegexMatches(validName, nameRule)),
			"comment": kit.Optional.String("Text shown beside the pool, of at most 4096 bytes. Defaults to none. Changes in place.",
				stringvalidator.LengthAtMost(longestComment)),
		},
	}
}
