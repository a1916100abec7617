package skew

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/node/join"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

// apiServer stands for the control planes of a cluster that has none here.
const apiServer = "The API server"

// PlanCreate checks at plan that a new node could work with its cluster's control planes.
func (c *Checker) PlanCreate(ctx context.Context, desired spec.Node, unknown spec.Unknown, access members.Access) error {
	if unknown["cluster"] || unknown["role"] {
		return nil
	}
	c.versions(desired.Cluster).plan(desired, desired.Bootstrap.Version)
	return c.checkPlannedFit(ctx, desired, access)
}

// checkPlannedFit counts what this plan does to the control planes.
func (c *Checker) checkPlannedFit(ctx context.Context, desired spec.Node, access members.Access) error {
	if desired.Bootstrap.Version == "" {
		return nil
	}
	listing, err := c.inventory.Listing(ctx)
	if err != nil {
		return err
	}
	guests, err := c.inventory.Guests(ctx, listing)
	if err != nil {
		return err
	}
	var marks []mark.Node
	for _, guest := range guests {
		if desired.ClusterRef().Includes(guest.Mark) && guest.Mark.Role == mark.ControlPlane {
			marks = append(marks, *guest.Mark)
		}
	}
	now, err := controlPlaneVersions(desired, marks, func() []corev1.Node { return c.members.KnownNodes(ctx, access) })
	if err != nil {
		return err
	}
	if desired.Role == mark.ControlPlane {
		return checkFit(desired, orAPIServer(ctx, desired, now, access))
	}
	worker := plannedWorker{desired, now}
	then, undecided := c.versions(desired.Cluster).addWorker(worker)
	if err := checkFit(desired, orAPIServer(ctx, desired, then, access)); err != nil || !undecided {
		return err
	}
	problem.Warn(ctx, problem.At(spec.VersionAttribute, "Workers of "+desired.Cluster+" will wait for newer control planes",
		"They are planned before the control planes, whose Kubernetes is older than %s. Unless this apply upgrades those, the workers fail at their timeout. "+
			"Give the workers a depends_on that names the control planes.", desired.Bootstrap.Version))
	return nil
}

// withoutUpgradable blanks the versions that are too old for a worker and may yet be raised.
func withoutUpgradable(worker spec.Node, versions map[string]string, final map[string]bool) (rest map[string]string, found bool) {
	rest = maps.Clone(versions)
	want, _ := version.Parse(worker.Bootstrap.Version)
	for name, text := range versions {
		if have, known := version.Parse(text); known && !final[name] && want.Ahead(have) && want.Minor <= have.Minor+1 {
			rest[name], found = "", true
		}
	}
	return rest, found
}

// AwaitControlPlanes is the same check at apply. A worker waits for the control planes whose calls are
// not over, and the wait counts against its timeout only while none of them is at work.
func (c *Checker) AwaitControlPlanes(ctx context.Context, desired spec.Node, access members.Access) error {
	if desired.Bootstrap.Version == "" {
		return nil
	}
	var misfit error
	resume := func() {}
	defer func() { resume() }()
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		busy, ended := c.joins.Order(desired.Cluster).Progress()
		if resume(); busy {
			resume = wait.PauseTimeout(ctx)
		}
		now, err := c.runningVersions(ctx, desired, access)
		if err != nil {
			return false, err
		}
		if misfit = checkFit(desired, orAPIServer(ctx, desired, now, access)); misfit == nil || desired.Role == mark.ControlPlane {
			return true, misfit
		}
		if rest, upgradable := withoutUpgradable(desired, now, ended); busy || upgradable && checkFit(desired, rest) == nil {
			return false, nil
		}
		return true, misfit
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return cmp.Or(misfit, err)
	}
	return err
}

func (c *Checker) runningVersions(ctx context.Context, desired spec.Node, access members.Access) (map[string]string, error) {
	found, _, err := c.joins.ControlPlanes(ctx, desired.ClusterRef(), 0)
	if err != nil {
		return nil, err
	}
	marks := make([]mark.Node, len(found))
	for i, member := range found {
		marks[i] = member.Mark
	}
	return controlPlaneVersions(desired, marks, func() []corev1.Node {
		nodes, _ := access.Cluster.TryListNodes(ctx)
		return nodes
	})
}

// controlPlaneVersions says what those that have joined run: by their kubelets, else by their marks.
func controlPlaneVersions(desired spec.Node, marks []mark.Node, list func() []corev1.Node) (map[string]string, error) {
	versions := map[string]string{}
	marks = slices.DeleteFunc(marks, func(mk mark.Node) bool { return mk.BootstrapRole != "" })
	if len(marks) == 0 {
		return versions, nil
	}
	nodes := list()
	for _, mk := range marks {
		if err := checkDistribution(desired, mk.Name, mk.Distribution); err != nil {
			return nil, err
		}
		named := func(n *corev1.Node) bool { return n.Name == mk.KubernetesName() }
		versions[mk.Name] = cmp.Or(kubeletVersion(nodes, named), mk.Version)
	}
	return versions, nil
}

// orAPIServer asks the API server where the control planes are all elsewhere. One answer comes from
// one of them, so it says less than ours do.
func orAPIServer(ctx context.Context, desired spec.Node, versions map[string]string, access members.Access) map[string]string {
	if len(versions) > 0 || desired.Role == mark.ControlPlane && !desired.Bootstrap.JoinOnly {
		return versions
	}
	return map[string]string{apiServer: kubenode.ServerVersion(ctx, access.Cluster.Client)}
}

// Checker checks nodes' Kubernetes versions against those of their control planes.
type Checker struct {
	inventory *inventory.Inventory
	members   *members.Service
	joins     *join.Service
	clusters  sync.Map // by cluster: *plannedVersions
}

// New dials nothing.
func New(inv *inventory.Inventory, nodes *members.Service, joins *join.Service) *Checker {
	return &Checker{inventory: inv, members: nodes, joins: joins}
}

// kubeletVersion is empty unless the Node is up, since an old report may be of another disk.
func kubeletVersion(nodes []corev1.Node, is func(*corev1.Node) bool) string {
	for i := range nodes {
		if is(&nodes[i]) && kubenode.IsUp(&nodes[i]) {
			return nodes[i].Status.NodeInfo.KubeletVersion
		}
	}
	return ""
}

// RunningVersion is empty for a node whose rebuild has not been seen to work, so that it can be reverted.
func (c *Checker) RunningVersion(ctx context.Context, n *state.Node, access members.Access) string {
	reported := kubeletVersion(c.members.KnownNodes(ctx, access), n.InKubernetes("").Is)
	if n.MidRoll() {
		return reported
	}
	return cmp.Or(reported, n.Record.Version)
}

// CheckUpgrade checks an edit, or a new disk, against what the node itself runs.
func (c *Checker) CheckUpgrade(ctx context.Context, before state.Node, n *state.Node, rebuilds bool, access members.Access) error {
	if err := checkDistribution(n.Spec, n.Spec.Name, before.Spec.Bootstrap.Distribution); err != nil {
		return err
	}
	edited := n.Spec.Bootstrap.Version != before.Spec.Bootstrap.Version && !n.Record.SameVersion(n.Spec)
	if n.Spec.Bootstrap.Version == "" || !edited && !rebuilds {
		return nil
	}
	return checkStep(n.Spec, c.RunningVersion(ctx, n, access))
}

func (c *Checker) PlanUpdate(ctx context.Context, before state.Node, n *state.Node, unknown spec.Unknown, rebuilds bool, access members.Access) error {
	switch planned := c.versions(n.Spec.Cluster); {
	case n.Spec.Role != mark.ControlPlane:
	case rebuilds || unknown["bootstrap"] || unknown["rollout"]:
		planned.plan(n.Spec, n.Spec.Bootstrap.Version)
	case n.Spec.Bootstrap.Version != "":
		planned.plan(n.Spec, c.RunningVersion(ctx, n, access))
	}
	if err := c.CheckUpgrade(ctx, before, n, rebuilds, access); err != nil || !rebuilds {
		return err
	}
	return c.checkPlannedFit(ctx, n.Spec, access)
}
