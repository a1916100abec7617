package join

import (
	"context"
	"fmt"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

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
