package node

import (
	"context"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
)

// followsInitialiser is for one that an earlier create chose, and that has no cluster to show for it.
// Its own call may be queued behind this one, so what can be done for it is done here.
func (e *entrance) followsInitialiser(ctx context.Context, other Member) (bool, error) {
	m, line := other.machine, e.line()
	joined, failure := e.joined(ctx, other)
	switch {
	case joined && other.mark.Stopped && m != nil:
		return true, m.remark(ctx, func(mk *mark) { mk.Part, mk.Stopped = "", false })
	case joined:
		return true, nil
	case line.hasCall(func(name string, _ bool) bool { return name == other.Name }):
		return false, nil
	case m == nil:
		return false, problem.New(e.spec.Name+" cannot start before "+other.Name,
			"VM %d was to initialise cluster %s, and cannot be read. Bring %s back, and apply again.", other.ID, e.spec.Cluster, other.Host)
	case other.mark.Failed || !other.mark.Stopped:
		return false, e.giveUpOn(ctx, other)
	case other.Running:
		return false, failure
	case line.standby != nil && line.standby.machine.at.ID == other.ID && e.given == "":
		return false, line.standby.standDown(ctx)
	}
	problem.Warn(ctx, problem.At("started", other.Name+" is started before "+e.spec.Name, "It was created stopped, and is the one to initialise cluster %s.", e.spec.Cluster))
	return false, m.start(ctx)
}

// giveUpOn stops an initialiser whose create failed, if its guest says that it has no cluster. The
// plan has refused unless it is to be destroyed. Any other may hold data, and is waited for: the
// update that follows an untaint, or its destruction, ends that wait.
func (e *entrance) giveUpOn(ctx context.Context, other Member) error {
	m := other.machine
	e.awaited = fmt.Sprintf("%s (VM %d), whose create failed, to show a cluster or to be destroyed", other.Name, other.ID)
	if !other.Running || e.spec.Bootstrap.JoinOnly || e.given != "" || e.cluster.HasNode(ctx, other.Node()) {
		return nil
	}
	if ended, _ := m.watchBootstrap("").ended(ctx); ended || ctx.Err() != nil {
		return nil
	}
	e.line().startsOver.Store(true)
	if err := m.PowerOff(ctx); err != nil {
		return ignoreGone(err)
	}
	return ignoreGone(m.remark(ctx, func(mk *mark) { mk.Part = unseeded }))
}

// standDown gives a control plane that this run created stopped the seed of a joiner.
func (b *build) standDown(ctx context.Context) error {
	b.part = joiner
	return inOrder(ctx, b.machine.reload, b.unprotect, b.configure, b.finish)
}

// checkPlannedStart refuses to start a control plane while the plan keeps an initialiser that has no
// cluster and will get none. The apply can then count on that one being started or destroyed.
func (s *Service) checkPlannedStart(ctx context.Context, p Planned) error {
	if p.Spec == nil || !p.Spec.leads() {
		return nil
	}
	spec, line := *p.Spec, s.lineup(p.Spec.Cluster)
	if p.Before != nil && !p.Replacement && !p.Before.wasUntainted() {
		line.kept[spec.Name] = spec.Started
	}
	if spec.Started && !p.Unknown["started"] && (p.Before == nil || !p.Before.Spec.Started) {
		line.starting[spec.Name] = p.Reach
	}
	if len(line.kept) == 0 || len(line.starting) == 0 {
		return nil
	}
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	residents, err := s.census(ctx, listing)
	for _, r := range residents {
		if !spec.clusterRef().counts(r.mark) || r.mark.Part != initialiser {
			continue
		}
		started, kept := line.kept[r.mark.Name]
		for name, reach := range line.starting {
			if !kept || name == r.mark.Name || started && r.mark.Stopped || hasLivingControlPlane(s.knownNodes(ctx, reach), Spec{}) {
				continue
			}
			delete(line.kept, r.mark.Name)
			return noClusterYet(*r.mark)
		}
	}
	return err
}

func noClusterYet(mk mark) error {
	summary := "No control plane of " + mk.Cluster + " can start before " + mk.Name
	if mk.Stopped {
		return problem.Refuse("", summary, "It is to initialise the cluster, and has never run. Set started = true on it too.")
	}
	return problem.Refuse("", summary, "VM %d was to initialise the cluster, which does not answer. Mend it, or taint it to have it made anew.", mk.ID)
}
