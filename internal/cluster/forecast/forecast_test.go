package forecast

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/test/testenv/expect"
)

type noReport struct{}

func (noReport) AtEndOfReport(string, func(context.Context)) bool { return false }

// apiServer answers every list with a status, and no items.
func apiServer(t *testing.T, status int) (*kube.Client, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(server.Close)
	client, err := kube.New(kube.Access{Kubeconfig: fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  users: [{name: u, user: {token: t}}], clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]}`, server.URL)})
	expect.NoError(t, err)
	return client, &requests
}

func departAll(ctx context.Context, t *testing.T, f *Forecast, client *kube.Client) {
	var group sync.WaitGroup
	for i := range 100 {
		group.Go(func() {
			if err := f.NoteDeparture(ctx, client, Departure{Kind: Kind(i % 5), Node: kubenode.Identity{Name: fmt.Sprint("w-", i)}}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestAPlanListsTheClusterOnceAndOnlyForADeparture(t *testing.T) {
	client, requests := apiServer(t, http.StatusOK)
	f := New(noReport{})
	expect.NoError(t, f.NoteStaying(t.Context(), client))
	expect.NoError(t, f.NoteRunning(t.Context(), client))
	expect.Equal(t, "the requests while all stay", requests.Load(), 0)
	departAll(t.Context(), t, f, client)
	expect.Equal(t, "the lists of Nodes, volumes, pods and budgets", requests.Load(), 4)
}

func TestAClusterThatCannotBeAskedStopsNoRollAtPlanButAWithdrawal(t *testing.T) {
	client, _ := apiServer(t, http.StatusForbidden)
	f := New(noReport{})
	ctx, warnings := problem.Collect(t.Context())
	departAll(ctx, t, f, client)
	expect.Equal(t, "the number of warnings", len(warnings.List()), 1)

	expect.NoError(t, f.Withdraw(ctx, Withdrawal{What: "the token"})) // As in a destroy.
	expect.Contains(t, "the refusal", fmt.Sprint(f.NoteRunning(ctx, client)), "Cannot tell whether volumes need the token")
}

func TestPoliciesThatDifferAllowNothing(t *testing.T) {
	f := New(noReport{})
	f.NotePolicy("prod", true)
	expect.Equal(t, "its own cluster's permission", *f.Policy("prod"), true)
	expect.Equal(t, "another cluster has none", f.Policy("lab") == nil, true)
	f.NotePolicy("prod", false)
	expect.Equal(t, "two that differ give none", f.Policy("prod") == nil, true)
}
