package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

const (
	answerTimeout = 5 * time.Second
	// etcd refuses a removal until it has been in touch with every member for five seconds.
	settleTimeout = time.Minute
	// An election takes up to twice etcd's election timeout, which is one to five seconds.
	defaultElectionTimeout = 10 * time.Second
)

// ErrUnreachable is in the error when no endpoint answered.
var ErrUnreachable = errors.New("no etcd endpoint answered")

// Client talks to one member at a time, since each member's own answer is its health.
type Client struct {
	tls       *tls.Config
	endpoints []string
	// electionTimeout is how long Members waits for a leader.
	electionTimeout time.Duration
}

// New dials nothing. controlPlanes are the addresses to use when access names no endpoints.
func New(access Access, controlPlanes []string) (*Client, error) {
	endpoints, err := access.endpoints(controlPlanes)
	if err != nil {
		return nil, err
	}
	config, err := access.tlsConfig()
	return &Client{tls: config, endpoints: endpoints, electionTimeout: defaultElectionTimeout}, err
}

// withEndpoint runs calls against one endpoint. They use the bare connection, which fails at once on a
// refused port or a bad certificate and says so, where clientv3 would retry until the deadline.
func (c *Client) withEndpoint(ctx context.Context, endpoint string, calls func(context.Context, *grpc.ClientConn) error) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: c.tls, Logger: zap.NewNop(), MaxUnaryRetries: 1})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return rpctypes.Error(calls(ctx, client.ActiveConnection()))
}

// endpointStatus is what one endpoint says.
type endpointStatus struct {
	endpoint string
	status   *etcdserverpb.StatusResponse
	members  []*etcdserverpb.Member
	err      error
}

func (c *Client) statuses(ctx context.Context, endpoints []string) []endpointStatus {
	views := make([]endpointStatus, len(endpoints))
	var group sync.WaitGroup
	for i, endpoint := range endpoints {
		group.Go(func() {
			v := &views[i]
			v.endpoint, v.err = endpoint, c.withEndpoint(ctx, endpoint, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
				if v.status, err = etcdserverpb.NewMaintenanceClient(conn).Status(ctx, &etcdserverpb.StatusRequest{}); err != nil {
					return err
				}
				// A learner serves no list, but has answered.
				if list, err := etcdserverpb.NewClusterClient(conn).MemberList(ctx, &etcdserverpb.MemberListRequest{}); err == nil {
					v.members = list.Members
				}
				return nil
			})
		})
	}
	group.Wait()
	return views
}

// Members returns the membership as the most advanced member has it, with each one's health. It
// waits out an election, during which members that are well follow no leader.
func (c *Client) Members(ctx context.Context) (all Members, err error) {
	began := time.Now()
	err = wait.Until(ctx, func(ctx context.Context) (_ bool, err error) {
		all, err = c.membersNow(ctx)
		return !all.electing() || time.Since(began) > c.electionTimeout, err
	})
	return all, err
}

func (c *Client) membersNow(ctx context.Context) (Members, error) {
	views := c.statuses(ctx, c.endpoints)
	var best *endpointStatus
	var failures []string
	for i, v := range views {
		if v.err != nil {
			failures = append(failures, fmt.Sprintf("  %s: %v", v.endpoint, v.err))
		} else if v.members != nil && (best == nil || v.status.RaftAppliedIndex > best.status.RaftAppliedIndex) {
			best = &views[i]
		}
	}
	if best == nil {
		return nil, problem.At("etcd", "etcd cannot be reached",
			"%w:\n%s\n\nCheck the credentials in etcd, or set etcd.endpoints to addresses that this machine can reach.", ErrUnreachable, strings.Join(failures, "\n"))
	}
	// The endpoints may be fewer than the members; the others are asked where they advertise.
	var advertised []string
	for _, m := range best.members {
		if statusOfMember(views, best, m.ID) == nil {
			advertised = append(advertised, slices.DeleteFunc(slices.Clone(m.ClientURLs), func(u string) bool { return slices.Contains(c.endpoints, u) })...)
		}
	}
	views = append(slices.Clone(views), c.statuses(ctx, advertised)...)
	members := make(Members, len(best.members))
	for i, m := range best.members {
		members[i] = Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, Learner: m.IsLearner}
		if v := statusOfMember(views, best, m.ID); v != nil {
			members[i].Healthy, members[i].Leader, members[i].endpoint = v.status.Leader != 0, v.status.Leader == m.ID, v.endpoint
		}
	}
	return members, nil
}

func statusOfMember(views []endpointStatus, reference *endpointStatus, id uint64) *endpointStatus {
	for i, v := range views {
		if v.err == nil && v.status.Header.MemberId == id && v.status.Header.ClusterId == reference.status.Header.ClusterId {
			return &views[i]
		}
	}
	return nil
}
