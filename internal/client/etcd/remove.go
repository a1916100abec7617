package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"terraform-provider-pve/internal/base/wait"
)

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
