package token_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

// The token does not depend on the nodes, so a scale-down destroys a VM at any moment of its update.
func TestAnUpdateOutlastsANodeThatIsDestroyedBeforeAnyOfItsRequests(t *testing.T) {
	t.Parallel()
	for _, seesAllVMs := range []bool{false, true} {
		for _, granted := range []bool{false, true} {
			t.Run(fmt.Sprintf("sees all VMs %t, has its ACL %t", seesAllVMs, granted), func(t *testing.T) {
				t.Parallel()
				sim, s := start(t)
				held := documented("Permissions.Modify", "VM.Audit")
				if seesAllVMs {
					held["/vms"] = []string{"VM.Audit"}
				}
				spec := with(scopedCSI, func(s *token.Spec) { s.Disks = token.OnWorkers })
				s.as(newOperator(t, sim, "operator", held)).apply(spec)
				for request, reached := 1, true; reached; request++ {
					id := 400 + request
					addWorker(sim, id)
					if granted {
						s.apply(spec)
					}
					reached = s.updateWhile(request, func() { sim.API.DeleteVM(id) })
					if reached {
						s.apply(spec)
						s.expectNoDrift()
						wantListed(t, sim, "acl "+csiUser+" "+csiRole+" /vms")
					} else if request == 1 {
						t.Fatal("the update sent no request")
					}
				}
			})
		}
	}
}

func addWorker(sim *testenv.Sim, id int) {
	name := fmt.Sprint("prod-w-", id)
	sim.API.Clone(9000, id, name, "pool=prod")
	sim.API.Configure(id, "description="+mark.Node{ID: id, Cluster: "prod", Name: name, Role: mark.Worker, Claim: "claim"}.Description(""))
}

// updateWhile runs an event before the update's nth request, and reports whether it sent that many.
func (s *state) updateWhile(n int, event func()) bool {
	s.t.Helper()
	var requests atomic.Int64
	remove := s.sim.Inject(pvesim.Fault{Before: func() {
		if requests.Add(1) == int64(n) {
			event()
		}
	}})
	defer remove()
	inprocess.Run(s.t, func(ctx context.Context) error {
		_, err := token.Update(ctx, s.api, s.spec, s.held, token.Keep)
		return err
	})
	return requests.Load() >= int64(n)
}
