package forecast

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// Outdated is a node that was built from something else than its configuration names.
type Outdated struct {
	Cluster, Name, Reason string
	// Rebuilt tells that this plan rebuilds it.
	Rebuilt bool
}

// NoteOutdated lists a node in the plan: in one warning for its cluster where a report is open, and
// else under a summary that Terraform folds for all the nodes with that reason.
func (f *Forecast) NoteOutdated(ctx context.Context, n Outdated) {
	f.mu.Lock()
	f.outdated[n.Cluster] = append(f.outdated[n.Cluster], n)
	f.mu.Unlock()
	if !f.report.AtEndOfReport("outdated "+n.Cluster, func(ctx context.Context) { f.listOutdated(ctx, n.Cluster) }) {
		problem.Warn(ctx, problem.New("Outdated in "+n.Cluster+": "+n.Reason, "%s", describeOutdated([]Outdated{n})))
	}
}

func (f *Forecast) listOutdated(ctx context.Context, cluster string) {
	f.mu.Lock()
	nodes := slices.Clone(f.outdated[cluster])
	f.mu.Unlock()
	summary := fmt.Sprintf("%d nodes of %s are outdated", len(nodes), cluster)
	if len(nodes) == 1 {
		summary = "1 node of " + cluster + " is outdated"
	}
	problem.Warn(ctx, problem.New(summary, "%s", describeOutdated(nodes)))
}

// describeOutdated has one line for each reason.
func describeOutdated(nodes []Outdated) string {
	names, advice := map[string][]string{}, ""
	for _, n := range nodes {
		if n.Rebuilt {
			n.Reason += " (rebuilt by this apply)"
		} else {
			advice = "\n\nAn outdated node keeps running as it is. rollout.rebuild = true rebuilds it in its turn, unless it is stopped, protected or the only control plane."
		}
		names[n.Reason] = append(names[n.Reason], n.Name)
	}
	var lines []string
	for _, reason := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, fmt.Sprintf("- %s: %s", strings.Join(slices.Sorted(slices.Values(names[reason])), ", "), reason))
	}
	return strings.Join(lines, "\n") + advice
}
