// Package skew keeps a node's Kubernetes version within what its cluster's control planes allow.
//
// rules.go has the rules, skew.go checks them at apply, and plan.go at plan. Terraform plans and applies nodes in
// any order, so a worker may come before the control planes that the same run upgrades. At plan such a worker is
// checked again as each control plane is planned. At apply it waits for them, and keeps its slot meanwhile
// (package join explains calls and slots).
package skew

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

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

// Checker checks nodes' Kubernetes versions against those of their control planes.
type Checker struct {
	inventory *inventory.Inventory
	members   *members.Service
	joins     *join.Service
	clusters  sync.Map // by cluster: *plannedVersions
}

// New returns a Checker for one run.
func New(inv *inventory.Inventory, nodes *members.Service, joins *join.Service) *Checker {
	return &Checker{inventory: inv, members: nodes, joins: joins}
}

// CheckUpgrade checks a new version, or a rebuild, against the version and distribution that the node runs.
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

// RunningVersion returns the version that the node's kubelet reports, or else the recorded one. During a roll the
// record does not count, so that a failed upgrade can be reverted.
func (c *Checker) RunningVersion(ctx context.Context, n *state.Node, access members.Access) string {
	reported := kubeletVersion(c.members.KnownNodes(ctx, access), n.InKubernetes("").Is)
	if n.MidRoll() {
		return reported
	}
	return cmp.Or(reported, n.Record.Version)
}

// AwaitVersionFit checks at apply that a node's version fits the control planes'. A worker that is too new
// waits for the control planes whose calls are not over. That counts against its timeout only while none of those
// calls is in flight.
func (c *Checker) AwaitVersionFit(ctx context.Context, desired spec.Node, access members.Access) error {
	if desired.Bootstrap.Version == "" {
		return nil
	}
	var misfit error
	resume := func() {}
	defer func() { resume() }()
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		busy, ended := c.joins.Progress(desired.Cluster)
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

// controlPlaneVersions returns the version of each control plane that has joined: its kubelet's, or else the one
// in its mark.
func controlPlaneVersions(desired spec.Node, marks []mark.Node, list func() []corev1.Node) (map[string]string, error) {
	versions := map[string]string{}
	marks = slices.DeleteFunc(marks, func(mk mark.Node) bool { return mk.BootstrapRole != mark.Settled })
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

// kubeletVersion is empty unless the Node is up, since an old report may be of another disk.
func kubeletVersion(nodes []corev1.Node, is func(*corev1.Node) bool) string {
	for i := range nodes {
		if is(&nodes[i]) && kubenode.IsUp(&nodes[i]) {
			return nodes[i].Status.NodeInfo.KubeletVersion
		}
	}
	return ""
}

// apiServer is the name under which errors list the version from orAPIServer.
const apiServer = "The API server"

// orAPIServer returns the API server's version if none of the control planes is a VM of ours. That is only a
// fallback, since the answer comes from just one of them.
func orAPIServer(ctx context.Context, desired spec.Node, versions map[string]string, access members.Access) map[string]string {
	if len(versions) > 0 || desired.Role == mark.ControlPlane && !desired.Bootstrap.JoinOnly {
		return versions
	}
	return map[string]string{apiServer: kubenode.ServerVersion(ctx, access.Cluster.Client)}
}

// withoutUpgradable blanks the versions of the control planes that are too old for a worker but may yet be
// upgraded, because they are not final.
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
