package state_test

import (
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestANodeOfAnEarlierReleaseIsOutdatedOnlyByAnEdit(t *testing.T) {
	empty := spec.Node{Template: "t", DNS: &spec.DNS{Search: []string{}}, CloudInit: spec.CloudInit{SSHKeys: []string{}}}
	empty.Networks = []spec.Network{{Address: "dhcp", IPv6Address: "auto"}}
	expect.NoError(t, empty.Normalize())
	unset := spec.Node{Template: "t"}

	before := state.Node{Spec: empty, Record: state.NewRecord()}
	before.Record.SetBuiltFrom(unset, "") // It had one digest for both.
	before.Record.Told, before.Record.Applied = nil, empty.Layout
	expect.Equal(t, "the reason without an edit", state.PredictChange(before, empty).OutdatedReason, "")
	before.Record.Revise(t.Context(), empty, empty)
	expect.Equal(t, "the edits in the guest", len(before.Record.GuestEdits(empty)), 0)
	expect.Equal(t, "the reason after an edit", state.PredictChange(before, unset).OutdatedReason, "dns_search, ssh_keys changed")
}
