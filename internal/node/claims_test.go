package node

import (
	"slices"
	"testing"
)

func TestANewTalosNodeClaimsTheAddressThatAnOldOnesGuestReports(t *testing.T) {
	t.Parallel()
	const config = "version: v1alpha1\n---\napiVersion: v1alpha1\nkind: LinkConfig\nname: eth0\naddresses: [{address: 192.0.2.61/24}]\n"
	settings := Settings{Started: true, Layout: Layout{Networks: []Network{{Bridge: "vmbr0"}}}}
	old := Node{Spec: Spec{Settings: settings}, IPv4: "192.0.2.61"}
	for userData, want := range map[string]bool{config: true, "#cloud-config\n{}\n": false, "#!/bin/sh\n: [": false} {
		taken := Spec{Settings: settings, CloudInit: CloudInit{UserData: Document{Text: userData}}}.Claims()
		if got := slices.ContainsFunc(taken, func(c Claim) bool { return slices.ContainsFunc(old.claims(), c.Same) }); got != want {
			t.Errorf("%q claims %v", userData, taken)
		}
	}
}
