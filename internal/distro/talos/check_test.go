package talos

import (
	"slices"
	"testing"

	"terraform-provider-pve/internal/base/problem"
)

func TestKnownSettingsAreCheckedWhateverElseIsUnknown(t *testing.T) {
	n := Node{
		Networks: []Network{{Gateway: "192.0.2.1"}, {MTU: 9}},
		Labels:   map[string]string{"node-role.kubernetes.io/worker": ""},
		Taints:   []string{"gpu", "a=1:NoSchedule", "a=2:NoSchedule"},
	}
	unknown := problem.Unknown{"hostname", "networks[0].address"}
	want := problem.Unknown{"networks[1].mtu", "taints[0]", "taints[2]"}
	if got := problem.Blamed(Check("", n, append(unknown, "base"))); !slices.Equal(got, want) {
		t.Errorf("without the base: got %q, want %q", got, want)
	}
	want = append(want, `labels["node-role.kubernetes.io/worker"]`)
	if got := problem.Blamed(Check("machine: {type: worker}", n, unknown)); !slices.Equal(got, want) {
		t.Errorf("with a worker's base: got %q, want %q", got, want)
	}
}
