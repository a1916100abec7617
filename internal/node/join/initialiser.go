package join

import (
	"context"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// mayStartAfterInitialiser is for one that an earlier create chose, and that has no cluster to show for it.
// Its own call may be queued behind this one, so what can be done for it is done here.
func (r *Request) mayStartAfterInitialiser(ctx context.Context, other members.Member) (bool, error) {
	m, order := other.Machine, r.Order()
	joined, failure := r.joined(ctx, other)
	switch {
	case joined && other.Mark.Stopped && m != nil:
		return true, m.EditMark(ctx, func(mk *mark.Node) { mk.BootstrapRole, mk.Stopped = "", false })
	case joined:
		return true, nil
	case order.hasCall(func(name string, _ bool) bool { return name == other.Name }):
		return false, nil
	case m == nil:
		return false, problem.New(r.Spec.Name+" cannot start before "+other.Name,
			"VM %d was to initialise cluster %s, and cannot be read. Bring %s back, and apply again.", other.ID, r.Spec.Cluster, other.Host)
	case other.Mark.Failed || !other.Mark.Stopped:
		return false, r.stopFailedInitialiser(ctx, other)
	case other.Running:
		return false, failure
	case order.Standby != nil && order.Standby.ID == other.ID && r.Seeded == "":
		order.Standby.joins = true
		return false, order.Standby.Reseed(ctx)
	}
	problem.Warn(ctx, problem.At("started", other.Name+" is started before "+r.Spec.Name, "It was created stopped, and is the one to initialise cluster %s.", r.Spec.Cluster))
	return false, m.Start(ctx)
}

// stopFailedInitialiser stops an initialiser whose create failed, if its guest says that it has no cluster. The
// plan has refused unless it is to be destroyed. Any other may hold data, and is waited for: the
// update that follows an untaint, or its destruction, ends that wait.
func (r *Request) stopFailedInitialiser(ctx context.Context, other members.Member) error {
	m := other.Machine
	r.awaited = fmt.Sprintf("%s (VM %d), whose create failed, to show a cluster or to be destroyed", other.Name, other.ID)
	if !other.Running || r.Spec.Bootstrap.JoinOnly || r.Seeded != "" || r.Cluster.HasNode(ctx, other.Node()) {
		return nil
	}
	if ended, _ := r.Service.watcher.Watch(m, "").Ended(ctx); ended || ctx.Err() != nil {
		return nil
	}
	r.Order().startsOver.Store(true)
	if err := m.PowerOff(ctx); err != nil {
		return vm.IgnoreGone(err)
	}
	return vm.IgnoreGone(m.EditMark(ctx, func(mk *mark.Node) { mk.BootstrapRole = mark.NotSeeded }))
}

// CheckPlannedStart refuses to start a control plane while the plan keeps an initialiser that has no
// cluster and will get none. The apply can then count on that one being started or destroyed.
// kept tells that the node's VM stays, and starts that the plan starts it.
func (s *Service) CheckPlannedStart(ctx context.Context, desired spec.Node, kept, starts bool, access members.Access) error {
	if !desired.StartsInOrder() {
		return nil
	}
	order := s.Order(desired.Cluster)
	if kept {
		order.kept[desired.Name] = desired.Started
	}
	if starts {
		order.toStart[desired.Name] = access
	}
	if len(order.kept) == 0 || len(order.toStart) == 0 {
		return nil
	}
	listing, err := s.inventory.Listing(ctx)
	if err != nil {
		return err
	}
	guests, err := s.inventory.Guests(ctx, listing)
	for _, guest := range guests {
		if !desired.ClusterRef().Includes(guest.Mark) || guest.Mark.BootstrapRole != mark.Initialises {
			continue
		}
		started, kept := order.kept[guest.Mark.Name]
		for name, access := range order.toStart {
			if !kept || name == guest.Mark.Name || started && guest.Mark.Stopped || hasLivingControlPlane(s.members.KnownNodes(ctx, access), spec.Node{}) {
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

// Standby is a control plane that this run created stopped, with the first-boot data that initialises its cluster.
type Standby struct {
	ID int
	// Reseed gives it the data of a control plane that joins, and joins tells that it was called.
	Reseed func(context.Context) error
	joins  bool
}
