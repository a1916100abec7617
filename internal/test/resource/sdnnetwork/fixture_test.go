package sdnnetwork_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

const (
	zones       = "/cluster/sdn/zones"
	vnets       = "/cluster/sdn/vnets"
	controllers = "/cluster/sdn/controllers"
	prodSubnet  = vnets + "/prod/subnets/prod-10.50.0.0-24"
)

func network(name, cidr string, more ...string) string {
	return fmt.Sprintf("resource \"pve_sdn_network\" %q {\nname = %[1]q\ncidr = %q\n%s\n}\n", name, cidr, strings.Join(more, "\n"))
}

func prod(more ...string) string { return network("prod", "10.50.0.0/24", more...) }

// everything is all of SDN, applied and staged.
func everything(sim *testenv.Sim) string {
	paths := []string{controllers, zones, vnets}
	var staged []struct{ VNet string }
	sim.API.Get(&staged, vnets)
	for _, row := range staged {
		paths = append(paths, vnets+"/"+row.VNet+"/subnets")
	}
	var lines []string
	for _, path := range paths {
		var rows []map[string]json.RawMessage
		sim.API.Get(&rows, path, "pending=1")
		for _, row := range rows {
			line, _ := json.Marshal(row)
			lines = append(lines, string(line))
		}
	}
	return strings.Join(lines, "\n")
}

// unchanged fails if action leaves SDN different, or locked.
func unchanged(t *testing.T, sim *testenv.Sim, action func()) {
	t.Helper()
	before := everything(sim)
	action()
	if after := everything(sim); after != before {
		t.Fatalf("SDN changed from\n%s\nto\n%s", before, after)
	}
	wantUnlocked(sim)
}

// wantUnlocked makes a write without the lock's token, and takes it back.
func wantUnlocked(sim *testenv.Sim) {
	sim.API.Do(http.MethodPost, zones, "zone=probe", "type=simple")
	sim.API.Do(http.MethodDelete, zones+"/probe")
}

// wantApplied compares settings of an object, which must have nothing pending.
func wantApplied(t *testing.T, sim *testenv.Sim, path string, settings ...string) {
	t.Helper()
	var got map[string]testenv.Text
	sim.API.Get(&got, path, "pending=1")
	for _, setting := range append(settings, "state=") {
		if key, want, _ := strings.Cut(setting, "="); string(got[key]) != want {
			t.Errorf("%s has %s=%s; want %q", path, key, got[key], want)
		}
	}
}

func wantOnlyTheController(t *testing.T, sim *testenv.Sim) {
	t.Helper()
	if left := everything(sim); strings.Contains(left, "\n") || !strings.Contains(left, `"asn"`) || strings.Contains(left, `"state"`) {
		t.Fatalf("SDN holds\n%s\nwant only the controller", left)
	}
}

func applySDN(sim *testenv.Sim) { sim.API.Do(http.MethodPut, "/cluster/sdn") }
