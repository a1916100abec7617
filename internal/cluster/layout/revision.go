package layout

import (
	"cmp"
	"encoding/json"

	"terraform-provider-pve/internal/base/input"
)

// Revision has the settings of a first boot that are not in its user data. A node with a revision looks
// at nothing else to tell that it is outdated, so the module hashes them together with the user data's.
type Revision struct {
	// Settings is JSON. Any change of its form would outdate every node.
	Settings Text `hcl:"settings"`
	// Inputs has each setting as JSON, by its input, for an outdated node's reason.
	Inputs input.Value[map[string]string] `hcl:"inputs"`
	// InputNames has the inputs that have another name than their setting, or than their argument of pve_k8s_bootstrap.
	InputNames map[string]string `hcl:"input_names"`
}

var revisionInputNames = map[string]string{
	"dns": "network.dns", "dns_search": "network.dns_search", "mtu": "network.mtu", "ntp": "network.ntp",
	"api_vip": "network.api_vip", "external": "network.external", "external_cloud_provider": "ccm.enabled",
}

// revision leaves out what is unset, so that a setting which a later release adds outdates no node.
func (b *builder) revision() Revision {
	settings, inputs := map[string]json.RawMessage{}, map[string]string{}
	for name, value := range map[string]Text{
		"username": asJSON(b.in.Username), "ssh_keys": asJSON(b.in.SSHKeys),
		"dns": asJSON(b.Network.DNS), "dns_search": asJSON(b.Network.DNSSearch), "mtu": asJSON(b.Network.MTU),
	} {
		if value.Unknown {
			return Revision{value, input.Later[map[string]string](), revisionInputNames}
		} else if value.Set {
			settings[name], inputs[cmp.Or(revisionInputNames[name], name)] = json.RawMessage(value.V), value.V
		}
	}
	return Revision{asJSON(input.Of(settings)), input.Of(inputs), revisionInputNames}
}

// asJSON writes what Terraform's jsonencode would.
func asJSON[T any](value input.Value[T]) Text {
	text, _ := json.Marshal(value.V) // Texts and numbers always encode.
	return onlyIf(isSet(value), input.Of(string(text)))
}
