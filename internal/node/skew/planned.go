package skew

import (
	"errors"
	"maps"
	"sync"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

func (l *plannedVersions) plan(desired spec.Node, version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if desired.Role == mark.ControlPlane {
		l.planned[desired.Name] = version
	}
}

// plannedFit is a worker that is to get a new disk, and what the control planes run now.
type plannedFit struct {
	spec spec.Node
	now  map[string]string
}

// expectFit returns what the control planes will run, as far as that is planned. settleVersion
// checks the worker against those that are planned after it.
func (l *plannedVersions) expectFit(fit plannedFit) (then map[string]string, undecided bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	then, undecided = l.versionsFor(fit)
	if checkFit(fit.spec, then) == nil {
		l.fits[fit.spec.Bootstrap.Version] = fit
	}
	return then, undecided
}

// versionsFor needs the lock.
func (l *plannedVersions) versionsFor(fit plannedFit) (then map[string]string, undecided bool) {
	then, undecided = withoutUpgradable(fit.spec, fit.now, l.settled)
	maps.Copy(then, l.planned)
	return then, undecided
}

// FinishPlan notes that a control plane's plan is made.
func (s *Checker) FinishPlan(desired spec.Node) error {
	if desired.Role != mark.ControlPlane {
		return nil
	}
	l := s.versions(desired.Cluster)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled[desired.Name] = true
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

// plannedVersions is what a plan has decided so far about one cluster's versions.
type plannedVersions struct {
	mu sync.Mutex
	// planned is the version that each control plane will run, or empty where that is not known.
	planned map[string]string
	// settled has the control planes whose plan is made.
	settled map[string]bool
	// fits has a worker of each version that is to get a new disk.
	fits map[string]plannedFit
}

func (s *Checker) versions(cluster string) *plannedVersions {
	v, _ := s.clusters.LoadOrStore(cluster, &plannedVersions{planned: map[string]string{}, settled: map[string]bool{}, fits: map[string]plannedFit{}})
	return v.(*plannedVersions)
}
