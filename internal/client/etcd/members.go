package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"terraform-provider-pve/internal/base/wait"
)

type Member struct {
	ID       uint64
	Name     string
	PeerURLs []string
	// Healthy tells that it answers and follows a leader.
	Healthy, Leader, Learner bool

	// endpoint is where it answered.
	endpoint string
}

// Members is a whole cluster.
type Members []Member

// Some distributions add eight random hex digits to the node's name.
var randomSuffix = regexp.MustCompile(`-[0-9a-f]{8}$`)

// Find returns a node's member by name, or else by an address that no other member has.
func (all Members) Find(nodeName string, addresses []string) (Member, bool) {
	for _, is := range []func(Member) bool{
		func(m Member) bool { return strings.EqualFold(m.Name, nodeName) },
		func(m Member) bool { return randomSuffix.ReplaceAllString(m.Name, "") == nodeName },
		func(m Member) bool { return slices.ContainsFunc(addresses, m.hasAddress) },
	} {
		if found := all.where(is); len(found) == 1 {
			return found[0], true
		}
	}
	return Member{}, false
}

func (m Member) hasAddress(address string) bool {
	return slices.ContainsFunc(m.PeerURLs, func(peer string) bool {
		u, err := url.Parse(peer)
		return err == nil && u.Hostname() == address
	})
}

func (all Members) where(keep func(Member) bool) Members {
	return slices.DeleteFunc(slices.Clone(all), func(m Member) bool { return !keep(m) })
}

// Voters leaves out the learners.
func (all Members) Voters() Members { return all.where(func(m Member) bool { return !m.Learner }) }

// Unhealthy returns the voters that do not answer.
func (all Members) Unhealthy() Members {
	return all.Voters().where(func(m Member) bool { return !m.Healthy })
}

// Without returns the cluster after a member has been removed.
func (all Members) Without(id uint64) Members {
	return all.where(func(m Member) bool { return m.ID != id })
}

// WithStopped returns the cluster while a member is down.
func (all Members) WithStopped(id uint64) Members {
	all = slices.Clone(all)
	for i := range all {
		all[i].Healthy = all[i].Healthy && all[i].ID != id
	}
	return all
}

// Quorate tells whether a majority of the voters is healthy.
func (all Members) Quorate() bool { return 2*len(all.Unhealthy()) < len(all.Voters()) }

// electing tells that enough voters answer to have a leader, and that one of them knows of none.
func (all Members) electing() bool {
	answering := all.Voters().where(func(m Member) bool { return m.endpoint != "" })
	return 2*len(answering) > len(all.Voters()) && len(answering.Unhealthy()) > 0
}

// String lists the members with their health.
func (all Members) String() string {
	names := make([]string, len(all))
	for i, m := range all {
		names[i] = m.Name
		if m.Name == "" {
			names[i] = "an unstarted member"
		}
		if !m.Healthy {
			names[i] += " (down)"
		}
	}
	return strings.Join(names, ", ")
}

// healthyVoter is a healthy voter, and the leader if that is one.
func (all Members) healthyVoter() (Member, bool) {
	healthy := all.Voters().where(func(m Member) bool { return m.Healthy })
	if len(healthy) == 0 {
		return Member{}, false
	}
	return healthy[max(slices.IndexFunc(healthy, func(m Member) bool { return m.Leader }), 0)], true
}

// MoveLeaderOff moves the leadership off a member that is about to stop, which spares the cluster an election.
func (c *Client) MoveLeaderOff(ctx context.Context, all Members, member Member) error {
	next, ok := all.Without(member.ID).healthyVoter()
	if !member.Leader || !ok {
		return nil
	}
	err := c.withEndpoint(ctx, member.endpoint, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := etcdserverpb.NewMaintenanceClient(conn).MoveLeader(ctx, &etcdserverpb.MoveLeaderRequest{TargetID: next.ID})
		return err
	})
	if errors.Is(err, rpctypes.ErrNotLeader) {
		return nil
	}
	return err
}

// Remove takes a member out, through another. safe judges the cluster anew before each attempt.
func (c *Client) Remove(ctx context.Context, id uint64, safe func(Members) error) error {
	var obstacle error
	limited, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	err := wait.Until(limited, func(ctx context.Context) (bool, error) {
		all, err := c.Members(ctx)
		if err != nil {
			obstacle = err
			return false, nil
		}
		i := slices.IndexFunc(all, func(m Member) bool { return m.ID == id })
		if i < 0 {
			return true, nil
		}
		// After an attempt, what looks unsafe may be the election that it set off.
		if err := safe(all); err != nil && obstacle == nil {
			return false, err
		} else if err != nil {
			obstacle = err
			return false, nil
		}
		obstacle = c.remove(ctx, all, all[i])
		return obstacle == nil, nil
	})
	if ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("etcd did not remove the member within %s: %w", settleTimeout, obstacle)
	}
	return err
}

func (c *Client) remove(ctx context.Context, all Members, member Member) error {
	if err := c.MoveLeaderOff(ctx, all, member); err != nil {
		return err
	}
	through, _ := all.Without(member.ID).healthyVoter()
	err := c.withEndpoint(ctx, through.endpoint, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := etcdserverpb.NewClusterClient(conn).MemberRemove(ctx, &etcdserverpb.MemberRemoveRequest{ID: member.ID})
		return err
	})
	if errors.Is(err, rpctypes.ErrMemberNotFound) {
		return nil
	}
	return err
}
