package skew

import (
	"errors"
	"maps"
	"sync"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

func (p *plannedVersions) plan(desired spec.Node, version string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if desired.Role == mark.ControlPlane {
		p.planned[desired.Name] = version
	}
}

// plannedWorker is a worker that is to get a new disk, and what the control planes run now.
type plannedWorker struct {
	spec spec.Node
	now  map[string]string
}

// addWorker returns what the control planes will run, as far as that is planned. settleVersion
// checks the worker against those that are planned after it.
func (p *plannedVersions) addWorker(worker plannedWorker) (then map[string]string, undecided bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	then, undecided = p.versionsFor(worker)
	if checkFit(worker.spec, then) == nil {
		p.workers[worker.spec.Bootstrap.Version] = worker
	}
	return then, undecided
}

// versionsFor needs the lock.
func (p *plannedVersions) versionsFor(worker plannedWorker) (then map[string]string, undecided bool) {
	then, undecided = withoutUpgradable(worker.spec, worker.now, p.finished)
	maps.Copy(then, p.planned)
	return then, undecided
}

// FinishPlan notes that a control plane's plan is made.
func (c *Checker) FinishPlan(desired spec.Node) error {
	if desired.Role != mark.ControlPlane {
		return nil
	}
	p := c.versions(desired.Cluster)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished[desired.Name] = true
	var errs []error
	for wanted, worker := range p.workers {
		then, _ := p.versionsFor(worker)
		if err := checkFit(worker.spec, then); err != nil {
			errs = append(errs, err)
			delete(p.workers, wanted)
		}
	}
	return errors.Join(errs...)
}

// plannedVersions is what a plan has decided so far about one cluster's versions.
type plannedVersions struct {
	mu sync.Mutex
	// planned is the version that each control plane will run, or empty where that is not known.
	planned map[string]string
	// finished has the control planes whose plan is made.
	finished map[string]bool
	// workers has a worker of each version that is to get a new disk.
	workers map[string]plannedWorker
}

func (c *Checker) versions(cluster string) *plannedVersions {
	v, _ := c.clusters.LoadOrStore(cluster, &plannedVersions{planned: map[string]string{}, finished: map[string]bool{}, workers: map[string]plannedWorker{}})
	return v.(*plannedVersions)
}
