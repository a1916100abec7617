package pool

import (
	"regexp"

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
