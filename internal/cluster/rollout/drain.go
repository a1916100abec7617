package rollout

import (
	"context"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
)

// A second pass catches pods that the scheduler had already assigned here when the cordon landed,
// as happens when many nodes drain at once. There is no third, because a pod that tolerates the
// cordon comes back for ever.
const drainPasses = 2

// drain leaves the Node cordoned and empty, or else as schedulable as it found it.
func (m *member) drain(ctx context.Context, running bool) (err error) {
	defer func() {
		if err != nil {
			m.uncordon(ctx)
		}
	}()
	deadline := time.Now().Add(m.policy.Timeout)
	if err := m.cordon(ctx); err != nil {
		return err
	}
	if err := m.evict(ctx, running, deadline); err != nil {
		return err
	}
	if !running || m.teardown {
		deadline = time.Now()
	} else if m.forced || m.policy.Force {
		deadline = time.Now().Add(min(m.policy.Timeout, forcedDetach))
	}
	return m.awaitVolumes(ctx, running, deadline)
}

// forcedDetach is what volumes get after their pods were deleted by force.
const forcedDetach = time.Minute

func (m *member) evict(ctx context.Context, running bool, deadline time.Time) error {
	for range drainPasses {
		pods, err := m.listPods(ctx)
		if len(pods) == 0 || err != nil {
			return err
		}
		if err := m.checkPolicy(pods); err != nil {
			return err
		}
		for _, p := range pods {
			m.evicted = append(m.evicted, *p.Pod)
		}
		if !running {
			// Its pods are down already, so no budget is served by waiting and no kubelet would confirm.
			_, err := m.requestRemoval(ctx, pods, m.evictPod)
			return err
		}
		if m.forced || m.teardown {
			return m.deletePods(ctx, pods)
		}
		m.log(ctx, "Evicting the Node's pods")
		left, err := m.removePods(ctx, pods, m.evictPod, deadline)
		switch {
		case err != nil:
			return err
		case len(left) > 0 && m.policy.Force:
			return m.deletePods(ctx, left)
		case len(left) > 0:
			return m.blocked(ctx, left)
		}
	}
	return nil
}

// deletePods goes past the budgets. The pods still get their grace period to stop, but one that is
// stuck beyond it holds nothing up.
func (m *member) deletePods(ctx context.Context, pods []pod) error {
	m.log(ctx, "Deleting the Node's pods, whatever their budgets")
	if !m.teardown {
		problem.Warn(ctx, problem.New("Pods on Node "+m.node.Name+" were removed by force",
			"These pods were deleted without regard to disruption budgets:\n%s", drain.Bullets(pods, pod.name)))
	}
	_, err := m.removePods(ctx, pods, m.deletePod, time.Now().Add(min(longestGracePeriod(pods), m.policy.Timeout)))
	return err
}

func longestGracePeriod(pods []pod) (longest time.Duration) {
	for _, p := range pods {
		if seconds := p.Spec.TerminationGracePeriodSeconds; seconds != nil {
			longest = max(longest, time.Duration(*seconds)*time.Second)
		}
	}
	return longest
}
