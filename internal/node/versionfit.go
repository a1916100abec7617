package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/version"
)

// apiServer stands for the control planes of a cluster that has none here.
const apiServer = "The API server"

// CheckNewVersion checks at plan that a new node could work with its cluster's control planes.
func (s *Service) CheckNewVersion(ctx context.Context, spec Spec, unknown Unknown, reach Reach) error {
	if unknown["cluster"] || unknown["role"] {
		return nil
	}
	s.lineup(spec.Cluster).plan(spec, spec.Bootstrap.Version)
	return s.checkPlannedFit(ctx, spec, reach)
}

// checkPlannedFit counts what this plan does to the control planes.
func (s *Service) checkPlannedFit(ctx context.Context, spec Spec, reach Reach) error {
	if spec.Bootstrap.Version == "" {
		return nil
	}
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	residents, err := s.census(ctx, listing)
	if err != nil {
		return err
	}
	var marks []mark
	for _, r := range residents {
		if spec.clusterRef().counts(r.mark) && r.mark.Role == ControlPlane {
			marks = append(marks, *r.mark)
		}
	}
	now, err := controlPlaneVersions(spec, marks, func() []corev1.Node { return s.knownNodes(ctx, reach) })
	if err != nil {
		return err
	}
	if spec.Role == ControlPlane {
		return checkFit(spec, withServer(ctx, spec, now, reach))
	}
	fit := plannedFit{spec, now}
	then, undecided := s.lineup(spec.Cluster).expectFit(fit)
	if err := checkFit(spec, withServer(ctx, spec, then, reach)); err != nil || !undecided {
		return err
	}
	problem.Warn(ctx, problem.At(versionAttribute, "Workers of "+spec.Cluster+" will wait for newer control planes",
		"They are planned before the control planes, whose Kubernetes is older than %s. Unless this apply upgrades those, the workers fail at their timeout. "+
			"Give the workers a depends_on that names the control planes.", spec.Bootstrap.Version))
	return nil
}

// plannedFit is a worker that is to get a new disk, and what the control planes run now.
type plannedFit struct {
	spec Spec
	now  map[string]string
}

// expectFit returns what the control planes will run, as far as that is planned. settleVersion
// checks the worker against those that are planned after it.
func (l *lineup) expectFit(fit plannedFit) (then map[string]string, undecided bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	then, undecided = l.versionsFor(fit)
	if checkFit(fit.spec, then) == nil {
		l.fits[fit.spec.Bootstrap.Version] = fit
	}
	return then, undecided
}

// versionsFor needs the lock.
func (l *lineup) versionsFor(fit plannedFit) (then map[string]string, undecided bool) {
	then, undecided = withoutUpgradable(fit.spec, fit.now, l.settled)
	maps.Copy(then, l.planned)
	return then, undecided
}

// settleVersion notes that a control plane's plan is made.
func (l *lineup) settleVersion(spec Spec) error {
	if spec.Role != ControlPlane {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled[spec.Name] = true
	var errs []error
	for wanted, fit := range l.fits {
		then, _ := l.versionsFor(fit)
		if err := checkFit(fit.spec, then); err != nil {
			errs = append(errs, err)
			delete(l.fits, wanted)
		}
	}
	return errors.Join(errs...)
}

// withoutUpgradable blanks the versions that are too old for a worker and may yet be raised.
func withoutUpgradable(worker Spec, versions map[string]string, final map[string]bool) (rest map[string]string, found bool) {
	rest = maps.Clone(versions)
	want, _ := version.Parse(worker.Bootstrap.Version)
	for name, text := range versions {
		if have, known := version.Parse(text); known && !final[name] && want.Ahead(have) && want.Minor <= have.Minor+1 {
			rest[name], found = "", true
		}
	}
	return rest, found
}

// awaitVersionFit is the same check at apply. A worker waits for the control planes whose calls are
// not over, and the wait counts against its timeout only while none of them is at work.
func (s *Service) awaitVersionFit(ctx context.Context, spec Spec, reach Reach) error {
	if spec.Bootstrap.Version == "" {
		return nil
	}
	var misfit error
	resume := func() {}
	defer func() { resume() }()
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		busy, ended := s.lineup(spec.Cluster).progress()
		if resume(); busy {
			resume = wait.PauseTimeout(ctx)
		}
		now, err := s.runningVersions(ctx, spec, reach)
		if err != nil {
			return false, err
		}
		if misfit = checkFit(spec, withServer(ctx, spec, now, reach)); misfit == nil || spec.Role == ControlPlane {
			return true, misfit
		}
		if rest, upgradable := withoutUpgradable(spec, now, ended); busy || upgradable && checkFit(spec, rest) == nil {
			return false, nil
		}
		return true, misfit
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return cmp.Or(misfit, err)
	}
	return err
}

func (s *Service) runningVersions(ctx context.Context, spec Spec, reach Reach) (map[string]string, error) {
	members, _, err := s.controlPlanes(ctx, spec.clusterRef(), 0)
	if err != nil {
		return nil, err
	}
	marks := make([]mark, len(members))
	for i, member := range members {
		marks[i] = member.mark
	}
	return controlPlaneVersions(spec, marks, func() []corev1.Node {
		nodes, _ := reach.Cluster.TryListNodes(ctx)
		return nodes
	})
}

// controlPlaneVersions says what those that have joined run: by their kubelets, else by their marks.
func controlPlaneVersions(spec Spec, marks []mark, list func() []corev1.Node) (map[string]string, error) {
	versions := map[string]string{}
	marks = slices.DeleteFunc(marks, func(mk mark) bool { return mk.Part != "" })
	if len(marks) == 0 {
		return versions, nil
	}
	nodes := list()
	for _, mk := range marks {
		if err := otherDistribution(spec, mk.Name, mk.Distribution); err != nil {
			return nil, err
		}
		named := func(n *corev1.Node) bool { return n.Name == mk.kubernetesName() }
		versions[mk.Name] = cmp.Or(kubeletVersion(nodes, named), mk.Version)
	}
	return versions, nil
}

// withServer asks the API server where the control planes are all elsewhere. One answer comes from
// one of them, so it says less than ours do.
func withServer(ctx context.Context, spec Spec, versions map[string]string, reach Reach) map[string]string {
	if len(versions) > 0 || spec.Role == ControlPlane && !spec.Bootstrap.JoinOnly {
		return versions
	}
	return map[string]string{apiServer: kubenode.ServerVersion(ctx, reach.Cluster.Client)}
}
