package faults

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

func snapshotOf(ids string, rollbacks int) string {
	return fmt.Sprintf("resource \"pve_k8s_snapshot\" \"one\" {\nname = \"before\"\nvm_ids = %s\nrollback_count = %d\n}\n", ids, rollbacks)
}

var unlockCommand = regexp.MustCompile(`qm unlock (\d+)`)

// Proxmox keeps the lock of a rollback or a deletion that failed, and only root can lift it.
var keptVMLock = &remedy{
	needed: func(w write, k kind) bool {
		return k == taskFailed && (strings.HasSuffix(w.route, "/rollback") || w.method == http.MethodDelete)
	},
	follow: func(r *rig, output string) {
		command := unlockCommand.FindStringSubmatch(output)
		if command == nil {
			r.t.Fatalf("the error does not say how to unlock the VM: %s", output)
		}
		r.sim.Unlock(must(strconv.Atoi(command[1])))
	},
}

var snapshotNoise = []*regexp.Regexp{regexp.MustCompile(`(set=|taken=)\w+`)}

var _ = register(scenario{
	name: "snapshot", resource: "pve_k8s_snapshot", world: withRunningVMs(301, 302), noise: snapshotNoise, byHand: keptVMLock,
	steps: []step{
		{name: "create", config: snapshotOf("[301, 302]", 0)},
		{name: "rollback", config: snapshotOf("[301, 302]", 1), before: func(r *rig) {
			r.sim.API.Configure(301, "tags=later")
			r.sim.API.Configure(302, "tags=later")
		}},
		{name: "delete"},
	},
})

var _ = register(withKubernetes(scenario{
	name: "snapshot-drain", resource: "pve_k8s_snapshot", world: withRunningVMs(301), noise: snapshotNoise, byHand: keptVMLock,
	steps: []step{
		{name: "create", before: podOn("vm301"), check: podWasEvicted,
			config: "resource \"pve_k8s_snapshot\" \"one\" {\nname = \"before\"\nvm_ids = [301]\ndrain = {}\n}\n"},
		{name: "delete"},
	},
}))
