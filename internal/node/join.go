package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/rollout"
)

// part is what a control plane's mark says of its way into the cluster. It is empty once it is in.
type part string

const (
	// unseeded has no cloud-init data yet, and so cannot hold a cluster.
	unseeded    part = "none"
	initialiser part = "init"
	joiner      part = "join"
)

func (p part) verb() string {
	if p == initialiser {
		return "initialise"
	}
	return "join"
}

func (s Settings) firstPart() part {
	if s.leads() {
		return unseeded
	}
	return ""
}

func (s Settings) mayInitialise() bool { return s.leads() && s.Started && !s.Bootstrap.JoinOnly }

func (m Member) unseeded() bool { return m.mark.Part == unseeded && m.machine != nil && !m.Running }

// completeInTurn finishes a control plane's clone beside the others, and seeds and starts it alone.
func (b *build) completeInTurn(ctx context.Context, n *Node, reach Reach) (err error) {
	s, m := b.service, b.machine
	if err := b.beforeBoot(ctx, b.unprotect, b.travel, b.growBootDisk); err != nil {
		return err
	}
	e := entrance{service: s, spec: b.spec, cluster: s.cluster(b.spec, reach), id: m.at.ID}
	if b.booted || b.part == initialiser {
		e.given = b.part
	}
	e.running = b.booted
	as, err := e.await(ctx)
	if err != nil {
		return err
	}
	defer func() { s.lineup(b.spec.Cluster).release(b.spec.Name, as, err) }()
	if b.part == initialiser { // Another call may have started it meanwhile.
		if b.booted, err = m.Running(ctx); err != nil {
			return err
		}
	}
	if b.part = as; !b.booted {
		if err := inOrder(ctx, m.reload, b.configure); err != nil {
			return err
		}
	}
	if !b.spec.Started && !b.booted && as == initialiser {
		standby, machine := *b, *m // This call goes on using its own.
		standby.machine, e.line().standby = &machine, &standby
	}
	if b.spec.Started {
		if err := m.startUnasked(ctx); err != nil {
			return fmt.Errorf("starting VM %d: %w", m.at.ID, err)
		}
		if err := s.awaitJoined(ctx, m, n, reach); err != nil {
			return err
		}
		b.part = ""
		if err := s.awaitBoot(ctx, m, n, reach); err != nil {
			return err
		}
	}
	return b.finish(ctx)
}

// startInTurn is the first start of a control plane that was created stopped, and has its seed.
func (u update) startInTurn(ctx context.Context) (err error) {
	s, m, n := u.service, u.machine, u.node
	if m.mark.Part == unseeded {
		return problem.At("started", n.Spec.Name+" never got its cloud-init data", "Its create failed before its turn came. Apply with -replace for it.")
	}
	e := entrance{service: s, spec: n.Spec, cluster: s.cluster(n.Spec, u.reach), id: m.at.ID, given: m.mark.Part}
	as, err := e.await(ctx)
	if err != nil {
		return err
	}
	defer func() { s.lineup(n.Spec.Cluster).release(n.Spec.Name, as, err) }()
	if err := m.start(ctx); err != nil {
		return fmt.Errorf("starting VM %d: %w", m.at.ID, err)
	}
	if err := s.awaitJoined(ctx, m, n, u.reach); err != nil {
		return err
	}
	if err := m.remark(ctx, func(mk *mark) { mk.Part = "" }); err != nil {
		return err
	}
	return s.awaitBoot(ctx, m, n, u.reach)
}

// awaitJoined waits until a control plane is in its cluster and its bootstrap has ended.
func (s *Service) awaitJoined(ctx context.Context, m *Machine, n *Node, reach Reach) error {
	if err := m.reload(ctx); err != nil {
		return err
	}
	watch := m.watchBootstrap(n.Spec.CloudInit.UserData.Text)
	err := watch.during(ctx, func(ctx context.Context) error {
		if err := s.awaitMember(ctx, m, n, reach); err != nil {
			return err
		}
		return watch.awaitEnd(ctx)
	})
	if err != nil {
		return err
	}
	return m.reload(ctx)
}

// awaitMember has only the guest agent to go by where there is no Kubernetes access.
func (s *Service) awaitMember(ctx context.Context, m *Machine, n *Node, reach Reach) error {
	if reach.Cluster.Client == nil {
		problem.Warn(ctx, problem.At("kubernetes", "Nothing shows that "+n.Spec.Name+" has joined",
			"It has no Kubernetes access, so the next control plane starts as soon as this guest is up, and their joins may overlap. Set kubernetes on them."))
		short, cancel := context.WithTimeout(ctx, min(addressWait, reach.Limit/2))
		defer cancel()
		_ = (&bootWait{machine: m, node: n}).until(short, false) // wait_for is what insists on an agent.
		return context.Cause(ctx)
	}
	region, err := s.connections.Region(ctx)
	if err != nil {
		return err
	}
	subject := n.kubernetes(region)
	subject.UUID = m.config.Current.UUID()
	return s.cluster(n.Spec, reach).WaitJoined(ctx, subject)
}

// neverInCluster tells a control plane with nothing to retire: one that had no seed, or the only
// one of a cluster that did not come up. Waiting for its API server would block the next attempt.
func (s *Service) neverInCluster(ctx context.Context, m *Machine, removal rollout.Removal, reach Reach) bool {
	if m.mark == nil || m.mark.Part == "" || m.config.Next.Protected() {
		return false
	}
	if m.mark.Part == unseeded {
		return true
	}
	if m.mark.Part != initialiser || removal.Successor != "" {
		return false
	}
	if reach.Cluster.HasNode(ctx, removal.Node) {
		if ended, _ := m.watchBootstrap("").ended(ctx); ended {
			return false
		}
	}
	others, _, err := s.controlPlanes(ctx, m.mark.clusterRef(), m.at.ID)
	if err != nil || slices.ContainsFunc(others, func(other Member) bool { return other.Running || other.mark.Part == "" }) {
		return false
	}
	s.lineup(m.mark.Cluster).startsOver.Store(true)
	return true
}

// controlPlanes reads afresh those of a cluster that have their seed, but for one VM. It also
// returns every guest, for those that could not be read.
func (s *Service) controlPlanes(ctx context.Context, cluster ClusterRef, except int) ([]Member, []resident, error) {
	now := time.Now()
	residents, err := s.currentResidents(ctx)
	if err != nil {
		return nil, nil, err
	}
	residents = s.ledger.over(residents)
	var members []Member
	for _, r := range residents {
		if !cluster.inherits(r.mark, residents) || r.mark.Role != ControlPlane || r.id == except || r.id == 0 {
			continue
		}
		member := Member{ID: r.id, Host: r.host, mark: *r.mark}
		if err := s.readMember(ctx, &member, now); err != nil {
			return nil, nil, err
		}
		cloning := member.machine == nil && member.mark.Part == unseeded && s.lineup(cluster.Name).hasCall(func(name string, _ bool) bool { return name == member.Name })
		if member.mark.Cluster == cluster.Name && !member.unseeded() && !cloning {
			members = append(members, member)
		}
	}
	return members, residents, nil
}
