package forecast

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/drainer"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// Kind is why a node goes down.
type Kind int

// The kinds. MayRebuild depends on a value that is known only at apply.
const (
	Restart Kind = iota
	MayRebuild
	Rebuild
	Replace
	Remove
)

// Departure is a node that the plan takes down, for a while or for good.
type Departure struct {
	Kind    Kind
	Node    kubenode.Identity
	Drain   drain.Policy
	Erasure drain.Erasure
	// Together is how many nodes of a roll may be down at once.
	Together int
	// ByPolicy tells that a removal's permission is the configuration's, and not the one last applied.
	ByPolicy bool
	// Edit tells that a removal comes from an edit of the configuration, and not from a destroy. It may still be a teardown, of a module that was taken out.
	Edit bool
	// Gone tells that the VM, and so its volumes, are gone already.
	Gone bool
	// WarningsDropped tells that Terraform drops this call's warnings, as it does for the new half of a replacement.
	WarningsDropped bool
}

// cluster is what a plan does to the nodes behind one API server.
type cluster struct {
	listing  sync.Once
	snapshot drain.Snapshot
	holds    []drain.BlockingBudget
	capacity drain.Capacity
	err      error

	mu sync.Mutex
	// stays tells that the configuration keeps some of the cluster, so that no removal is a teardown.
	stays      bool
	departures []Departure
	// undecided are the refusals of removals that were planned before that was known.
	undecided []error
	added     map[string]bool
	warned    map[string]bool // by the warning's summary
	stranded  int             // how many pods the last warning of capacity named
}

func (f *Forecast) cluster(client *kube.Client) *cluster {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.clusters[client.Server()] == nil {
		f.clusters[client.Server()] = &cluster{added: map[string]bool{}, warned: map[string]bool{}}
	}
	return f.clusters[client.Server()]
}

// NoteStaying is for each node that the configuration has. It sends no request, and returns the refusals
// of earlier removals, which were held in case the whole cluster was being torn down.
func (f *Forecast) NoteStaying(ctx context.Context, client *kube.Client) error {
	if client == nil {
		return nil
	}
	c := f.cluster(client)
	c.mu.Lock()
	newlyStaying, refusals := !c.stays && len(c.departures) > 0, c.undecided
	c.stays, c.undecided = true, nil
	c.mu.Unlock()
	if newlyStaying {
		f.warnOfPods(ctx, client, c, false)
	}
	return errors.Join(refusals...)
}

// NoteAdded is for a node that the plan creates.
func (f *Forecast) NoteAdded(client *kube.Client, name string) {
	if client != nil {
		c := f.cluster(client)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.added[name] = true
	}
}

// NoteDeparture warns of what stands in a node's way, and refuses the loss of its local volumes.
func (f *Forecast) NoteDeparture(ctx context.Context, client *kube.Client, d Departure) error {
	if client == nil {
		return nil
	}
	c := f.cluster(client)
	c.listing.Do(func() {
		if c.snapshot, c.err = drainer.Snapshot(ctx, client); c.err == nil {
			c.holds, c.capacity = c.snapshot.BlockingBudgets(), c.snapshot.Capacity()
		}
	})
	if c.err != nil {
		f.warn(ctx, c, d.WarningsDropped, problem.New("The plan cannot see the cluster's pods and volumes",
			"It names no local volumes or disruption budgets. The apply looks again, and erases no node that it cannot check. %w", c.err))
		return nil
	}
	refusal := f.checkVolumes(ctx, c, d)
	d.Node.Name, _ = d.Node.NameIn(c.snapshot.Nodes)

	c.mu.Lock()
	c.stays = c.stays || d.Kind != Remove || d.ByPolicy
	c.departures = append(c.departures, d)
	undecided := !c.stays && refusal != nil
	if undecided {
		c.undecided = append(c.undecided, refusal)
	}
	c.mu.Unlock()

	f.warnOfPods(ctx, client, c, d.WarningsDropped)
	if undecided {
		f.warn(ctx, c, false, problem.New("Local volumes on "+d.Node.Name+" go only in a teardown",
			"If the whole cluster is being torn down, they go with it. Otherwise the apply refuses. %s", refusal.Detail))
	}
	if refusal == nil || undecided {
		return nil
	}
	return refusal
}

func (f *Forecast) checkVolumes(ctx context.Context, c *cluster, d Departure) *problem.Problem {
	if d.Kind == Restart || d.Gone {
		return nil
	}
	warn := func(warning *problem.Problem) { f.warn(ctx, c, d.WarningsDropped, warning) }
	if _, unplaced := c.snapshot.LocalVolumes(d.Node.Name); len(unplaced) > 0 {
		warn(problem.New("Some hostPath volumes may be on any node",
			"These have no node affinity and no pod, so nothing keeps their data from being erased with a node:\n%s", drain.Bullets(unplaced, drain.Volume.String)))
	}
	loss := d.Erasure.Loss(ctx, c.snapshot, d.Node)
	switch {
	case len(loss.Volumes) == 0:
	case d.Drain.DeleteLocalVolumes:
		warn(loss.Warning(drain.LocalVolumesSetting))
	case d.Kind >= Replace && drain.RemovalForced(loss.Node):
		warn(loss.Warning(drain.ForceRemovalVariable))
	case d.Kind == MayRebuild:
		warn(problem.New("Local volumes on "+loss.Node+" would stop its rebuild",
			"If it turns out to be outdated, the apply refuses unless %s is set. %s", drain.LocalVolumesSetting, loss.Claims()))
	case d.Kind == Remove && !d.ByPolicy:
		return loss.Refusal("keep the node in the configuration, apply " + drain.LocalVolumesSetting + " = true, and remove it after that. " +
			"Or run with " + drain.ForceRemovalVariable + "=" + loss.Node + ", which waives its disruption budgets too.")
	default:
		return loss.Refusal("set " + drain.LocalVolumesSetting + " = true, which counts in this same apply.")
	}
	return nil
}

// warn gives each warning once in a plan.
func (f *Forecast) warn(ctx context.Context, c *cluster, warningsDropped bool, warning *problem.Problem) {
	say := func(ctx context.Context) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.warned[warning.Summary] {
			c.warned[warning.Summary] = true
			problem.Warn(ctx, warning)
		}
	}
	if !warningsDropped {
		say(ctx)
	} else if !f.report.AtEndOfReport(warning.Summary+warning.Detail, say) {
		problem.Warn(ctx, warning)
	}
}

// warnOfPods is silent in a destroy, which leaves no node and in a teardown waits for no budget.
func (f *Forecast) warnOfPods(ctx context.Context, client *kube.Client, c *cluster, warningsDropped bool) {
	c.mu.Lock()
	stays, departures := c.stays, slices.Clone(c.departures)
	c.mu.Unlock()
	for _, hold := range c.holds {
		if slices.ContainsFunc(departures, func(d Departure) bool { return (stays || d.Edit) && slices.Contains(hold.Nodes, d.Node.Name) }) {
			f.warn(ctx, c, warningsDropped, problem.New("PodDisruptionBudget "+hold.Budget+" allows no eviction",
				"%s, so it holds its pods on %s. Unless that changes or the cluster is torn down, the drain of such a node waits for drain.timeout, and then does as drain.on_timeout says. "+
					"Add a replica, or relax the budget.", hold.Why, strings.Join(hold.Nodes, ", ")))
		}
	}
	if stays && !f.report.AtEndOfReport("capacity "+client.Server(), c.warnOfCapacity) {
		c.warnOfCapacity(ctx)
	}
}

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
