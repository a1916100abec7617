package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/rollout"
)

// entrance decides when a control plane may start, and whether it initialises its cluster.
type entrance struct {
	service *Service
	spec    Spec
	cluster rollout.Cluster
	id      int
	// given is the part that its seed has already, and running tells that it is at work on it.
	given   part
	running bool
	// awaited is what it was last seen waiting for.
	awaited string
}

// await returns with the cluster's turn, which the caller has to release.
func (e *entrance) await(ctx context.Context) (as part, err error) {
	e.awaited = "its turn"
	err = e.line().take(ctx, e.spec, func(ctx context.Context) (_ bool, err error) {
		as, err = e.judge(ctx)
		return as != "", err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = problem.New(e.spec.Name+" was not started", "When the wait ended (%w), it was waiting for %s. Mend that and apply again.", err, e.awaited)
	}
	return as, err
}

func (e *entrance) line() *lineup { return e.service.lineup(e.spec.Cluster) }

// judge returns no part while the control plane has to wait.
func (e *entrance) judge(ctx context.Context) (part, error) {
	if e.running || e.given == initialiser {
		return e.given, nil
	}
	others, residents, err := e.service.controlPlanes(ctx, e.spec.clusterRef(), e.id)
	switch {
	case err != nil:
		return "", err
	case len(others) == 0:
		return e.judgeAlone(ctx, residents)
	}
	for _, other := range others {
		if ok, err := e.follows(ctx, other); !ok || err != nil {
			return "", err
		}
	}
	if e.spec.Started && !e.spec.Bootstrap.JoinOnly && !slices.ContainsFunc(others, func(m Member) bool { return m.mark.Part != joiner || m.Running }) {
		if e.line().standsDown(others) {
			return initialiser, nil
		}
		return "", e.nothingToJoin()
	}
	return joiner, nil
}

func (e *entrance) nothingToJoin() error {
	return problem.New(e.spec.Name+" has no cluster to join",
		"The control plane that was to initialise %s is gone, and the others have never run. Destroy them all and apply again.", e.spec.Cluster)
}

// follows tells whether another control plane is far enough for this one to start.
func (e *entrance) follows(ctx context.Context, other Member) (bool, error) {
	mk := other.mark
	e.awaited = fmt.Sprintf("%s (VM %d) to %s the cluster", other.Name, other.ID, mk.Part.verb())
	switch {
	case mk.Part == "", !other.Running && mk.Part == joiner, !e.spec.Started && (mk.Stopped || mk.Part == joiner):
		return true, nil
	case mk.Unfinished && other.machine != nil && !other.Running && mk.Part == initialiser && !mk.Stopped:
		// An interrupted run left it ready, and its own call may have no slot until this one returns.
		return false, other.machine.start(ctx)
	case mk.Unfinished && other.Running:
		return e.joined(ctx, other)
	case mk.Part == initialiser:
		return e.followsInitialiser(ctx, other)
	case e.hasJoined(ctx, other):
		return true, nil
	case e.line().hasCall(func(name string, _ bool) bool { return name == other.Name }):
		return false, nil
	case mk.Part == joiner: // It failed, and holds nothing that this one needs.
		return true, nil
	}
	return false, problem.New(e.spec.Name+" cannot start before "+other.Name,
		"VM %d never got its cloud-init data, and is running or cannot be read. Stop or destroy it, and apply again.", other.ID)
}

// joined returns the error of a control plane whose bootstrap has failed.
func (e *entrance) joined(ctx context.Context, other Member) (bool, error) {
	member := e.isMember(ctx, other)
	if other.machine == nil || !other.Running {
		return member, nil
	}
	ended, err := other.machine.watchBootstrap("").ended(ctx)
	return member && ended, err
}

func (e *entrance) hasJoined(ctx context.Context, other Member) bool {
	joined, _ := e.joined(ctx, other)
	return joined
}

func (e *entrance) isMember(ctx context.Context, other Member) bool {
	peer := e.service.peer(other, e.cluster)
	if e.cluster.Client != nil {
		return e.cluster.Joined(ctx, peer.Identity)
	}
	return other.Running && (peer.AgentAnswers == nil || peer.AgentAnswers(ctx))
}

// judgeAlone is for a cluster of which Proxmox shows no other control plane.
func (e *entrance) judgeAlone(ctx context.Context, residents []resident) (part, error) {
	spec := e.spec
	if !spec.mayInitialise() && e.line().hasCall(func(_ string, mayInitialise bool) bool { return mayInitialise }) {
		e.awaited = "another control plane to initialise the cluster"
		return "", nil
	}
	nodes, answered := e.cluster.TryListNodes(ctx)
	switch {
	case hasLivingControlPlane(nodes, spec), spec.Bootstrap.JoinOnly && (answered || e.cluster.Client == nil || !spec.Started):
		return joiner, nil
	case spec.Bootstrap.JoinOnly:
		e.awaited = "the API server at " + e.cluster.Client.Server() + " to answer, since bootstrap.join_only is set"
		return "", nil
	case e.given == joiner:
		return "", e.nothingToJoin()
	}
	e.awaited = "every VM to be readable"
	if ok, err := e.service.mayFound(ctx, spec, residents); !ok {
		return "", err
	}
	return initialiser, nil
}
