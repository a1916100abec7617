package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// Request is one control plane's request to start. The caller sets the exported fields.
type Request struct {
	Service *Service
	Spec    spec.Node
	Cluster rollout.Cluster
	// ID is the VM's.
	ID int
	// Seeded is the role that the VM's seed already gives it, if any. Running tells that it has booted with that seed.
	Seeded  mark.BootstrapRole
	Running bool

	order *startOrder
	role  mark.BootstrapRole
	// awaited is what it was last seen waiting for.
	awaited string
}

// Acquire waits until the control plane may start, and returns its role with this run's start lock held.
// Unless it fails, the caller has to call Release.
func (r *Request) Acquire(ctx context.Context) (mark.BootstrapRole, error) {
	r.order, r.awaited = r.Service.order(r.Spec.Cluster), "another control plane to finish starting"
	err := wait.Until(ctx, r.tryAcquire)
	if errors.Is(err, context.DeadlineExceeded) {
		err = problem.New(r.Spec.Name+" was not started", "When the wait ended (%w), it was waiting for %s. Mend that and apply again.", err, r.awaited)
	}
	return r.role, err
}

// Release frees this run's start lock. An error stops the control planes that have yet to start.
func (r *Request) Release(err error) {
	o := r.order
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil && o.failed == "" {
		o.failed, o.failedAs = r.Spec.Name, r.role
	}
	<-o.starting
}

// tryAcquire keeps the lock only if the control plane may start. Waiting for the lock does not count against its timeout.
func (r *Request) tryAcquire(ctx context.Context) (bool, error) {
	resume := wait.PauseTimeout(ctx)
	defer resume()
	release, err := wait.Acquire(ctx, r.order.starting)
	if err != nil {
		return false, err
	}
	resume()
	err = r.Service.EarlierFailure(r.Spec)
	if err == nil {
		r.role, err = r.decide(ctx)
	}
	if r.role == undecided || err != nil {
		release()
	}
	return r.role != undecided, err
}

// undecided is what decide returns while the control plane has to wait.
const undecided mark.BootstrapRole = ""

// decide tells whether the control plane initialises its cluster or joins it.
func (r *Request) decide(ctx context.Context) (mark.BootstrapRole, error) {
	if r.Running || r.Seeded == mark.Initialises {
		return r.Seeded, nil
	}
	others, guests, err := r.Service.ControlPlanes(ctx, r.Spec.ClusterRef(), r.ID)
	switch {
	case err != nil:
		return undecided, err
	case len(others) == 0:
		return r.decideAsFirst(ctx, guests)
	}
	for _, other := range others {
		if ok, err := r.mayStartAfter(ctx, other); !ok || err != nil {
			return undecided, err
		}
	}
	onlyStoppedJoiners := !slices.ContainsFunc(others, func(m members.Member) bool { return m.Mark.BootstrapRole != mark.Joins || m.Running })
	if r.Spec.Started && !r.Spec.Bootstrap.JoinOnly && onlyStoppedJoiners {
		if r.order.standbyJoins(others) {
			return mark.Initialises, nil
		}
		return undecided, r.nothingToJoin()
	}
	return mark.Joins, nil
}

// decideAsFirst is decide for a cluster of which Proxmox shows no other control plane.
func (r *Request) decideAsFirst(ctx context.Context, guests []inventory.Guest) (mark.BootstrapRole, error) {
	desired := r.Spec
	if !desired.MayInitialise() && r.order.hasCallThatMayInitialise() {
		r.awaited = "another control plane to initialise the cluster"
		return undecided, nil
	}
	nodes, answered := r.Cluster.TryListNodes(ctx)
	mustAwaitAPI := !answered && r.Cluster.Client != nil && desired.Started
	switch {
	case hasLivingControlPlane(nodes, desired), desired.Bootstrap.JoinOnly && !mustAwaitAPI:
		return mark.Joins, nil
	case desired.Bootstrap.JoinOnly:
		r.awaited = "the API server at " + r.Cluster.Client.Server() + " to answer, since bootstrap.join_only is set"
		return undecided, nil
	case r.Seeded == mark.Joins:
		return undecided, r.nothingToJoin()
	}
	r.awaited = "every VM to be readable"
	if ok, err := r.Service.mayStartNewCluster(ctx, desired, guests); !ok {
		return undecided, err
	}
	return mark.Initialises, nil
}

func (r *Request) nothingToJoin() error {
	return problem.New(r.Spec.Name+" has no cluster to join",
		"The control plane that was to initialise %s is gone, and the others have never run. Destroy them all and apply again.", r.Spec.Cluster)
}

// mayStartAfter tells whether another control plane has got far enough for this one to start.
func (r *Request) mayStartAfter(ctx context.Context, other members.Member) (bool, error) {
	mk := other.Mark
	r.awaited = fmt.Sprintf("%s (VM %d) to %s the cluster", other.Name, other.ID, mk.BootstrapRole.Verb())
	initialises, joins := mk.BootstrapRole == mark.Initialises, mk.BootstrapRole == mark.Joins
	seededButNotStarted := mk.Unfinished && !mk.Stopped && other.Machine != nil && !other.Running
	switch {
	case mk.BootstrapRole == mark.Settled:
		return true, nil
	case joins && !other.Running, !r.Spec.Started && (joins || mk.Stopped): // One of the two stays off, so they cannot overlap.
		return true, nil
	case initialises && seededButNotStarted:
		// An interrupted run left it so, and its own call may get no slot until this one returns.
		return false, other.Machine.Start(ctx)
	case mk.Unfinished && other.Running:
		return r.joined(ctx, other)
	case initialises:
		return r.mayStartAfterInitialiser(ctx, other)
	}
	switch joined, _ := r.joined(ctx, other); {
	case joined:
		return true, nil
	case r.order.hasCall(other.Name):
		return false, nil
	case joins: // Its join failed, and holds nothing that this one needs.
		return true, nil
	}
	return false, problem.New(r.Spec.Name+" cannot start before "+other.Name,
		"VM %d never got its cloud-init data, and is running or cannot be read. Stop or destroy it, and apply again.", other.ID)
}

// joined tells whether a control plane is in the cluster and its bootstrap has ended. The error says that its
// bootstrap has failed.
func (r *Request) joined(ctx context.Context, other members.Member) (bool, error) {
	member := r.isMember(ctx, other)
	if other.Machine == nil || !other.Running {
		return member, nil
	}
	ended, err := r.Service.watcher.Watch(other.Machine, "").Ended(ctx)
	return member && ended, err
}

// isMember asks Kubernetes. Without access to that, a guest that is up has to do.
func (r *Request) isMember(ctx context.Context, other members.Member) bool {
	if r.Cluster.Client != nil {
		return r.Cluster.Joined(ctx, other.WithAddresses())
	}
	m := other.Machine
	return other.Running && (m == nil || !m.Config.Current.AgentEnabled() || m.AgentAnswers(ctx))
}

// mayStartAfterInitialiser is mayStartAfter for a control plane that was created to initialise the cluster and has
// not been seen to. Its own call may be waiting for this one's slot, so this one acts for it.
func (r *Request) mayStartAfterInitialiser(ctx context.Context, other members.Member) (bool, error) {
	m, order := other.Machine, r.order
	joined, failure := r.joined(ctx, other)
	switch {
	case joined && other.Mark.Stopped && m != nil:
		return true, m.EditMark(ctx, func(mk *mark.Node) { mk.BootstrapRole, mk.Stopped = "", false })
	case joined:
		return true, nil
	case order.hasCall(other.Name):
		return false, nil
	case m == nil:
		return false, problem.New(r.Spec.Name+" cannot start before "+other.Name,
			"VM %d was to initialise cluster %s, and cannot be read. Bring %s back, and apply again.", other.ID, r.Spec.Cluster, other.Host)
	case other.Mark.Failed || !other.Mark.Stopped:
		return false, r.stopFailedInitialiser(ctx, other)
	case other.Running:
		return false, failure
	case order.standby != nil && order.standby.id == other.ID && r.Seeded == "":
		order.standby.joins = true
		return false, order.standby.reseed(ctx)
	}
	problem.Warn(ctx, problem.At("started", other.Name+" is started before "+r.Spec.Name, "It was created stopped, and is the one to initialise cluster %s.", r.Spec.Cluster))
	return false, m.Start(ctx)
}

// stopFailedInitialiser powers off an initialiser whose create failed, if its guest shows that it has no cluster,
// so that this control plane can initialise one. Any other may hold data and is waited for, until it is destroyed
// or the user untaints it.
func (r *Request) stopFailedInitialiser(ctx context.Context, other members.Member) error {
	m := other.Machine
	r.awaited = fmt.Sprintf("%s (VM %d), whose create failed, to show a cluster or to be destroyed", other.Name, other.ID)
	if !other.Running || r.Spec.Bootstrap.JoinOnly || r.Seeded != "" || r.Cluster.HasNode(ctx, other.Node()) {
		return nil
	}
	if ended, _ := r.Service.watcher.Watch(m, "").Ended(ctx); ended || ctx.Err() != nil {
		return nil
	}
	r.order.startsOver.Store(true)
	if err := m.PowerOff(ctx); err != nil {
		return vm.IgnoreGone(err)
	}
	return vm.IgnoreGone(m.EditMark(ctx, func(mk *mark.Node) { mk.BootstrapRole = mark.NotSeeded }))
}

// CheckPlannedStart refuses at plan to start a control plane while the plan keeps an initialiser that has no
// cluster and will not get one. The apply can then count on that initialiser being started or destroyed. kept
// tells that this node's VM stays, and starts that the plan starts it.
func (s *Service) CheckPlannedStart(ctx context.Context, desired spec.Node, kept, starts bool, access members.Access) error {
	if !desired.StartsInOrder() {
		return nil
	}
	order := s.order(desired.Cluster)
	if kept {
		order.kept[desired.Name] = desired.Started
	}
	if starts {
		order.toStart[desired.Name] = access
	}
	if len(order.kept) == 0 || len(order.toStart) == 0 {
		return nil
	}
	_, guests, err := s.inventory.GuestsSince(ctx, time.Time{})
	for _, guest := range guests {
		if !desired.ClusterRef().Includes(guest.Mark) || guest.Mark.BootstrapRole != mark.Initialises {
			continue
		}
		started, kept := order.kept[guest.Mark.Name]
		if willStart := started && guest.Mark.Stopped; !kept || willStart {
			continue
		}
		for name, access := range order.toStart {
			if name == guest.Mark.Name || hasLivingControlPlane(s.members.KnownNodes(ctx, access), spec.Node{}) {
				continue
			}
			delete(order.kept, guest.Mark.Name)
			return noClusterYet(*guest.Mark)
		}
	}
	return err
}

func noClusterYet(mk mark.Node) error {
	summary := "No control plane of " + mk.Cluster + " can start before " + mk.Name
	if mk.Stopped {
		return problem.Refuse("", summary, "It is to initialise the cluster, and has never run. Set started = true on it too.")
	}
	return problem.Refuse("", summary, "VM %d was to initialise the cluster, which does not answer. Mend it, or taint it to have it made anew.", mk.ID)
}

// standby is a control plane that this run created stopped, with a seed that initialises its cluster.
type standby struct {
	id     int
	reseed func(context.Context) error
	// joins tells that reseed was called.
	joins bool
}

// StandBy notes that the initialiser was created stopped. If a control plane that is to run comes later in this
// run, that one initialises the cluster instead, after it has called reseed to make this one a joiner.
func (r *Request) StandBy(reseed func(context.Context) error) {
	r.order.standby = &standby{id: r.ID, reseed: reseed}
}
