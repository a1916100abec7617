package sdn_test

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/sdn"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var prod = sdn.Network{Name: "prod", CIDR: netip.MustParsePrefix("10.50.0.0/24"), EveryHost: true, SNAT: true}

var must = expect.NoError

func service(t *testing.T, sim *testenv.Sim) sdn.Service {
	t.Helper()
	return sdn.Service{API: inprocess.Client(t, sim), BridgeWait: time.Millisecond}
}

func said(warnings *problem.Warnings) (text string) {
	for _, warning := range warnings.List() {
		text += warning.Error()
	}
	return text
}

func TestHostsWhoseReloadFailedAreNamedUntilMended(t *testing.T) {
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		must(t, errors.Join(sim.FailNetworkReload("pve2"), sim.StallNetworkReload("pve3")))
		ctx, warnings := problem.Collect(t.Context())
		_, err := service(t, sim).Create(ctx, prod)
		must(t, err)
		if text := said(warnings); strings.Contains(text, "pve1:") || !strings.Contains(text, "pve2:") || !strings.Contains(text, "pve3:") {
			t.Errorf("the create warned %q; want pve2 and pve3", text)
		}
		must(t, sim.MendNetworkReload("pve3"))
		ctx, warnings = problem.Collect(t.Context())
		_, err = service(t, sim).Read(ctx, "prod")
		must(t, err)
		if text := said(warnings); !strings.Contains(text, "pve2:") || strings.Contains(text, "pve3:") {
			t.Errorf("the refresh warned %q; want only pve2", text)
		}
	})
}

func TestASlowHostIsWaitedFor(t *testing.T) {
	sim := testenv.Start(t)
	must(t, sim.StallNetworkReload("pve2"))
	// pve2 has been asked once by the time pve3 is.
	sim.Inject(pvesim.Fault{Path: "^/nodes/pve3/sdn/", Times: 1, Before: func() { _ = sim.MendNetworkReload("pve2") }})
	patient := service(t, sim)
	patient.BridgeWait = 0
	ctx, warnings := problem.Collect(t.Context())
	_, err := patient.Create(ctx, prod)
	if must(t, err); said(warnings) != "" {
		t.Error(said(warnings))
	}
}

func TestACancelledCreateIsTakenBackWhereverItStops(t *testing.T) {
	for _, path := range []string{"/lock$", "/controllers$", "/zones$", "/vnets$", "/subnets$"} {
		sim := testenv.Start(t)
		ctx, cancel := context.WithCancel(t.Context())
		sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: path, Times: 1, Before: cancel})
		if _, err := service(t, sim).Create(ctx, prod); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled at %s, the create returned %v", path, err)
		}
		// The lock is refused while it is held or anything is pending.
		if err := sim.API.Try(nil, http.MethodPost, "/cluster/sdn/lock"); err != nil {
			t.Errorf("cancelled at %s: %v", path, err)
		}
	}
}
