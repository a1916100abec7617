package forecast

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
)

// warnOfCapacity counts every departure so far. Without a report each call may be the plan's last,
// so it warns again whenever more pods are left without room.
func (c *cluster) warnOfCapacity(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stranded := strandedPods(c.capacity, c.departures)
	if len(stranded) <= c.stranded {
		return
	}
	c.stranded = len(stranded)
	added := ""
	if len(c.added) > 0 {
		added = " The nodes that this plan adds are not counted: " + strings.Join(slices.Sorted(maps.Keys(c.added)), ", ") + "."
	}
	problem.Warn(ctx, problem.New("The remaining nodes cannot hold the pods",
		"By requests, taints, selectors and cordons, these pods stay Pending while their nodes are away:\n%s\n\nTo keep them running, add nodes first.%s",
		drain.Bullets(stranded, drain.Stranded.String), added))
}

// strandedPods takes the removed nodes away together. Each node that comes back is then tried with as many
// of the fullest others as may be down beside it.
func strandedPods(capacity drain.Capacity, departures []Departure) []drain.Stranded {
	var removed, rolled []string
	for _, d := range departures {
		if d.Kind == Remove {
			removed = append(removed, d.Node.Name)
		} else if d.Together > 1 && !slices.Contains(rolled, d.Node.Name) {
			rolled = append(rolled, d.Node.Name)
		}
	}
	slices.SortFunc(rolled, func(a, b string) int {
		return cmp.Or(cmp.Compare(capacity.MovableMemory(b), capacity.MovableMemory(a)), cmp.Compare(a, b))
	})
	byPod := map[string]drain.Stranded{}
	try := func(away ...string) {
		for _, s := range capacity.Without(slices.Concat(removed, away)) {
			byPod[s.Pod] = s
		}
	}
	try()
	for _, d := range departures {
		if d.Kind != Remove {
			others := slices.DeleteFunc(slices.Clone(rolled), func(name string) bool { return name == d.Node.Name })
			try(append(others[:min(len(others), max(d.Together-1, 0))], d.Node.Name)...)
		}
	}
	return slices.SortedFunc(maps.Values(byPod), func(a, b drain.Stranded) int { return cmp.Compare(a.Pod, b.Pod) })
}
