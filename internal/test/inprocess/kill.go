package inprocess

import (
	"context"
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

// KillAt runs an operation until one of its requests has met the fault. Proxmox then takes no
// further request of it, not even one that cleans up, as when the provider is killed.
func KillAt(t testing.TB, sim *testenv.Sim, fault pvesim.Fault, operation func(context.Context)) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	refusing := make(chan func(), 1)
	kill := func() {
		refusing <- sim.Inject(pvesim.Fault{Status: http.StatusForbidden, Message: "the provider was killed"})
		cancel()
	}
	if fault.Times = 1; fault.Status == 0 {
		fault.After = kill
	} else { // A refused request has no After.
		prepare := fault.Before
		fault.Before = func() {
			if prepare != nil {
				prepare()
			}
			kill()
		}
	}
	sim.Inject(fault)
	operation(ctx)
	select {
	case stopRefusing := <-refusing:
		stopRefusing()
	default:
		t.Fatalf("the operation ended without a request for %s", fault.Path)
	}
}
