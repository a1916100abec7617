// Package externalattr is the attribute `external` of pve_k8s_bootstrap and pve_talos_config.
package externalattr

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/distro/routing"
	"terraform-provider-pve/internal/provider/kit"
)

type Model struct {
	CIDR        types.String   `tfsdk:"cidr"`
	Gateway     types.String   `tfsdk:"gateway"`
	APIVIP      types.String   `tfsdk:"api_vip"`
	IngressPool []types.String `tfsdk:"ingress_pool"`
}

func Schema() schema.Attribute {
	return kit.Optional.Object("A routed subnet on the node's second NIC, whose own address comes from `anchor_address`. "+
		"Replies to what comes in by that NIC leave by it. Default: none. See the [external network guide](../guides/external-network.md).", kit.Attributes{
		"cidr":    kit.Required.String("The IPv4 subnet, from /8 to /30."),
		"gateway": kit.Required.String("The address of the subnet's router."),
		"api_vip": kit.Optional.String("The API's virtual address in that subnet, in place of one on the first NIC. Workers ignore it. Default: none."),
		"ingress_pool": kit.Optional.StringList("The load balancers' addresses, as ranges or CIDRs. " +
			"They are checked against the subnet, the gateway and `api_vip`. Changing them changes no node. Default: none."),
	})
}

// Spec is nil for an attribute that is unset.
func (m *Model) Spec() *routing.Spec {
	if m == nil {
		return nil
	}
	return &routing.Spec{CIDR: m.CIDR.ValueString(), Gateway: m.Gateway.ValueString(), APIVIP: m.APIVIP.ValueString(), IngressPool: kit.Strings(m.IngressPool)}
}
