package pool

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform-provider-pve/internal/provider/kit"
)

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
