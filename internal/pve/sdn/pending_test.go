package sdn_test

import (
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

func TestOthersPendingRouteFiltersAreNotApplied(t *testing.T) {
	sim := testenv.Start(t, testenv.WithRelease(9))
	sim.API.Do(http.MethodPost, "/cluster/sdn/prefix-lists", "id=uplinks")
	sim.API.Do(http.MethodPost, "/cluster/sdn/route-maps/entries", "route-map-id=border", "order=10", "action=deny")
	_, err := service(t, sim).Create(t.Context(), prod)
	for _, pending := range []string{"prefix list uplinks (new)", "route map border, entry 10 (new)"} {
		if err == nil || !strings.Contains(err.Error(), pending) {
			t.Errorf("the create returned %v; want it to name the %s", err, pending)
		}
	}
	var running []struct{}
	if sim.API.Get(&running, "/cluster/sdn/route-maps/entries", "running=1"); len(running) > 0 {
		t.Error("the route map has been applied")
	}

	sim.API.Do(http.MethodPut, "/cluster/sdn")
	_, err = service(t, sim).Create(t.Context(), prod)
	must(t, err)
}

func TestAReleaseWithoutRouteFiltersGetsItsNetwork(t *testing.T) {
	sim := testenv.Start(t, testenv.WithRelease(9))
	sim.Inject(pvesim.Fault{Path: "/(prefix-lists|route-maps)", Status: http.StatusNotImplemented, Message: "Method not implemented"})
	_, err := service(t, sim).Create(t.Context(), prod)
	must(t, err)
}
