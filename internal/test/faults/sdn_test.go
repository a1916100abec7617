package faults

import (
	"fmt"
	"net/http"
)

func sdnNetwork(settings string) string {
	return fmt.Sprintf("resource \"pve_sdn_network\" \"one\" {\nname = \"prod\"\ncidr = \"10.50.0.0/24\"\n%s\n}\n", settings)
}

// A lock whose token never arrived cannot be told from someone else's.
var lostSDNLock = &remedy{
	needed: func(w write, k kind) bool {
		return w.method == http.MethodPost && w.route == "/cluster/sdn/lock" && (k == replyLost || k == killed)
	},
	follow: func(r *rig, _ string) {
		r.ws.Try("apply").ExpectError("SDN is locked", "pvesh delete /cluster/sdn/lock --force 1")
		r.sim.API.Do(http.MethodDelete, "/cluster/sdn/lock", "force=1")
	},
}

func sdnScenario(release int) scenario {
	return scenario{
		name: fmt.Sprint("sdn", release), resource: "pve_sdn_network", release: release, byHand: lostSDNLock,
		arrange: func(r *rig) {
			r.sim.API.Do(http.MethodPost, "/cluster/sdn/zones", "zone=foreign", "type=simple")
			r.sim.API.Do(http.MethodPut, "/cluster/sdn")
		},
		steps: []step{
			{name: "create", config: sdnNetwork("")},
			{name: "update", config: sdnNetwork("mtu = 1400\nsnat = false")},
			{name: "delete"},
		},
	}
}

var _ = register(sdnScenario(8), sdnScenario(9))
