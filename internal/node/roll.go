package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/rollout"
)

type rollKind string

const (
	reboot  rollKind = "reboot"
	rebuild rollKind = "rebuild"
)

// unfinishedRoll stands in pending_changes while the mark tells of a roll.
const unfinishedRoll = "rollout"

// neededRoll is what the node's rollout calls for now. A node that is meant to be off waits until it is started.
func (n *Node) neededRoll() rollKind {
	policy := n.Spec.Rollout
	switch {
	case !n.Spec.Started:
	case policy.Rebuild && n.Outdated() && !valueOr(n.Spec.Protection, false):
		return rebuild
	case policy.Reboot && len(n.awaitingRestart()) > 0:
		return reboot
	}
	return ""
}

func (n *Node) midRoll() bool { return slices.Contains(n.Pending, unfinishedRoll) }

// rolling is one node's turn.
type rolling struct {
	update
	cluster rollout.Cluster
	subject rollout.Roll
	turn    *rollout.Permit
}

// roll takes the gate, restarts or rebuilds the node, waits until it is back, and lets go.
func (u update) roll(ctx context.Context) (err error) {
	n, policy := u.node, u.node.Spec.Rollout
	if n.neededRoll() == "" && !n.midRoll() {
		return nil
	}
	region, err := u.service.connections.Region(ctx)
	if err = cmp.Or(err, u.reach.KubernetesErr); err != nil {
		return err
	}
	ctx = tflog.SetField(ctx, "node", n.Spec.KubernetesName())
	r := rolling{update: u, cluster: u.service.cluster(n.Spec, u.reach)}
	if err := u.service.checkOwnCluster(ctx, *n, &r.cluster); err != nil {
		return err
	}
	r.subject = rollout.Roll{Node: r.cluster.ResolveName(ctx, n.kubernetes(region)), ControlPlane: n.Spec.Role == ControlPlane, MaxUnavailable: policy.MaxUnavailable}
	if !n.Spec.Started || !policy.Reboot && !policy.Rebuild {
		return r.callOff(ctx)
	}
	if r.cluster.Client == nil && !u.machine.config.Next.AgentEnabled() {
		return noHealthCheck(n.Spec.Name)
	}
	if r.turn, err = r.cluster.Acquire(ctx, r.subject); err != nil {
		return err
	}
	defer func() { r.turn.Release(ctx, err) }()
	kind, err := r.pickUp(ctx)
	if err != nil || kind == "" {
		return err
	}
	if err := r.turn.CheckEtcd(ctx, kind == rebuild); err != nil {
		return err
	}
	if err := r.machine.CheckRestartable(ctx); err != nil {
		return err
	}
	if kind == rebuild {
		err = r.rebuild(ctx)
	} else {
		err = r.reboot(ctx)
	}
	if err != nil {
		return err
	}
	watch := r.watchBootstrap()
	why, err := r.awaitBack(ctx, watch, false)
	if errors.Is(err, context.DeadlineExceeded) {
		return r.notBack(ctx, kind, why, watch, err)
	} else if err != nil {
		return err
	}
	return r.greet(ctx)
}

// pickUp finishes what an earlier run left of this node's roll, and returns what is still to do.
func (r rolling) pickUp(ctx context.Context) (rollKind, error) {
	n := r.node
	// The gate may have finished it while this call waited.
	resumed := n.midRoll()
	if err := r.observe(ctx); err != nil {
		return "", err
	}
	earlier := r.machine.roll()
	if !resumed && earlier.Kind == "" || n.neededRoll() == rebuild {
		return n.neededRoll(), nil
	}
	watch := r.watchBootstrap()
	why, err := r.awaitBack(ctx, watch, true)
	if errors.Is(err, errBootstrapFailed) {
		why, err = errBootstrapFailed.Error(), nil
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = r.notBack(ctx, earlier.Kind, why, watch, err)
	}
	switch {
	case err != nil:
		return "", err
	case why != "" && earlier.Kind == rebuild && n.Spec.Rollout.Rebuild:
		return rebuild, nil // Its first boot failed, and only a new disk gives it another.
	case why != "":
		return reboot, nil
	}
	err = r.greet(ctx)
	return n.neededRoll(), err
}

func (r rolling) watchBootstrap() *bootstrapWatch {
	return r.machine.watchBootstrap(r.node.Spec.CloudInit.UserData.Text)
}

// awaitBack drives the roll to its end. If it may give up, it does so when the mark's wait is
// over and another boot might help, and returns what is lacking.
func (r rolling) awaitBack(ctx context.Context, watch *bootstrapWatch, mayGiveUp bool) (why string, err error) {
	tflog.Info(ctx, "Waiting for the node to come back")
	why = "it had not been looked at"
	isBack := func(ctx context.Context) (bool, error) {
		mayGiveUp = mayGiveUp && !r.isHeld(ctx)
		now, err := r.service.advanceRoll(ctx, r.machine, r.cluster, r.subject, watch)
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		if now != why && now != "" {
			tflog.Info(ctx, "Not back yet: "+now)
		}
		why = now
		return why == "" || mayGiveUp && time.Now().After(r.machine.roll().until()), err
	}
	err = watch.during(ctx, func(ctx context.Context) error { return wait.Until(ctx, isBack) })
	return why, err
}

// greet learns what the new boot has changed.
func (r rolling) greet(ctx context.Context) error {
	if r.node.Record.hasSecretSnippets() {
		if err := r.service.scrubSnippets(ctx, r.machine, r.node); err != nil {
			return err
		}
	}
	if r.node.hasDynamicAddress(r.machine) {
		(&bootWait{machine: r.machine, node: r.node}).hope(ctx, r.reach)
	}
	return r.observe(ctx)
}

// callOff ends a roll that did not take the node down, or that the configuration no longer wants.
func (r rolling) callOff(ctx context.Context) error {
	if err := r.service.finishRoll(ctx, r.machine, r.cluster, r.subject); err != nil {
		return err
	}
	return r.observe(ctx)
}

// depart drains the node and returns the mark that says from which run it has to come back.
func (r rolling) depart(ctx context.Context, kind rollKind) (rollMark, error) {
	m := r.machine
	departure, err := r.turn.Drain(ctx, m, kind == rebuild)
	if err == nil {
		err = m.reload(ctx)
	}
	if err != nil {
		return rollMark{}, err
	}
	power, err := m.steadyPower(ctx)
	earlier := m.roll()
	departure.Cordoned = departure.Cordoned || earlier.Departure.Cordoned
	if earlier.Down { // What an unfinished roll has left on the Node is not what it had before.
		departure.Taints = earlier.Departure.Taints
	}
	return rollMark{
		Kind: kind, Down: true, Departure: departure, Donor: earlier.Donor, Host: m.at.Host, PID: int64(power.PID),
		Since: time.Now().Unix(), WaitSeconds: int64(min(r.reach.Limit, maxRollWait).Seconds()),
	}, err
}

// unlessDown puts a node back in service when its roll failed before touching it.
func (r rolling) unlessDown(ctx context.Context, wasDown bool, err error) error {
	if wasDown {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if undo := r.callOff(ctx); undo != nil {
		problem.Warn(ctx, problem.New(r.node.Spec.Name+" may still be cordoned", "Putting it back in service failed, and the next apply tries again: %w", undo))
	}
	return err
}
