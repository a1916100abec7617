package forecast

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func TestAPlanNamesOnlyTheBudgetsAndPodsThatAreInItsWay(t *testing.T) {
	k := kubeenv.Start(t)
	nodes := map[string]kubenode.Identity{}
	for _, name := range []string{"w-1", "w-2", "w-3"} {
		nodes[name] = kubenode.Identity{Name: name, UUID: k.Boot(name).UUID}
	}
	// Each node holds two of these.
	k.Deployment("web", 3, kubeenv.WithMemory("900Mi"))
	k.Deployment("db", 1, kubeenv.OnNode("w-1"))
	k.Budget("web", 3)
	k.Budget("db", 1)
	client, err := kube.New(kube.Access{Kubeconfig: k.Kubeconfig})
	expect.NoError(t, err)

	const web, db, noRoom = "PodDisruptionBudget default/web allows no eviction", "PodDisruptionBudget default/db allows no eviction", "The remaining nodes cannot hold the pods"
	for name, c := range map[string]struct {
		kind              Kind
		nodes             []string
		summaries, detail []string
	}{
		"all stay":               {},
		"one is removed":         {Remove, []string{"w-3"}, []string{web}, []string{"3 healthy pods and needs 3"}},
		"two that could each go": {Remove, []string{"w-2", "w-3"}, []string{web, noRoom}, []string{"default/web-", "memory"}},
		"all restart in turn":    {Restart, []string{"w-1", "w-2", "w-3"}, []string{db, web, noRoom}, []string{"default/db-", "from w-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := New(noReport{})
			ctx, warnings := problem.Collect(t.Context())
			expect.NoError(t, f.NoteStaying(ctx, client))
			for _, node := range c.nodes {
				expect.NoError(t, f.NoteDeparture(ctx, client, Departure{Kind: c.kind, Node: nodes[node], Together: 1}))
			}
			var summaries, details []string
			for _, warning := range warnings.List() {
				summaries, details = append(summaries, warning.Summary), append(details, warning.Detail)
			}
			expect.Same(t, "the warnings", slices.Sorted(slices.Values(summaries)), c.summaries...)
			expect.Contains(t, "their details", strings.Join(details, "\n"), c.detail...)
		})
	}
}
