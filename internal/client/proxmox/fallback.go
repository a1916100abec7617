package proxmox

import (
	"context"
	"errors"
	"net/http"
	"time"

	"terraform-provider-pve/internal/base/problem"
)

// A ticket that was in use has at least an hour left.
const ticketValidFor = 50 * time.Minute

var (
	errOtherCluster    = errors.New("it refuses the login ticket that the cluster issued")
	errFallbackRefuses = errors.New("it refuses the credentials")
)

// ticket is a login that every host of one cluster accepts, and no other. A password proves
// less, since people give several clusters the same one.
type ticket struct {
	cookie string
	used   time.Time
}

// attemptAt is attempt, unless the endpoint is a fallback that shows itself to be another cluster's.
func (c *Client) attemptAt(ctx context.Context, s *server, r request) (envelope, *failure) {
	if s.member.Load() {
		return s.attempt(ctx, r)
	}
	if t := c.memberTicket(); t != nil {
		if err := s.checkTicket(ctx, t); err != nil {
			return envelope{}, &failure{request: r, endpoint: s.endpoint, login: true, cause: err}
		}
		s.member.Store(true)
		return s.attempt(ctx, r)
	}
	reply, f := s.attempt(ctx, r)
	switch {
	case f != nil && f.status() == http.StatusUnauthorized:
		return envelope{}, &failure{request: r, endpoint: s.endpoint, cause: errFallbackRefuses}
	case f != nil && f.endpointAtFault():
	case s.config.Token != "": // Its secret is random, and only its own cluster knows it.
		s.member.Store(true)
	default:
		c.unverifiedFallback.Store(s)
	}
	return reply, f
}

func (c *Client) memberTicket() *ticket {
	for _, s := range c.servers {
		if t := s.ticket.Load(); t != nil && s.member.Load() && time.Since(t.used) < ticketValidFor {
			return t
		}
	}
	return nil
}

func (s *server) checkTicket(ctx context.Context, t *ticket) error {
	r := request{method: http.MethodGet, path: "/version"}
	req, err := http.NewRequestWithContext(ctx, r.method, s.endpoint.origin()+apiRoot+r.path, nil)
	if err != nil {
		return &localError{err}
	}
	req.Header.Set("Cookie", t.cookie)
	resp, _, err := s.roundTrip(req, r)
	switch {
	case hasStatus(err, http.StatusUnauthorized):
		return errOtherCluster
	case err != nil:
		return err
	}
	return resp.Body.Close()
}

// UnverifiedDeletion returns nil unless an answer of this run came from a fallback that may be another
// cluster's. What such a fallback lacks must not count as deleted; what names the missing object.
func (c *Client) UnverifiedDeletion(what string) *problem.Problem {
	s := c.unverifiedFallback.Load()
	if s == nil {
		return nil
	}
	return problem.New("Only a fallback endpoint says that "+what+" is gone",
		"%[1]s does not answer, and a password does not show that %[2]s belongs to the same cluster. "+
			"If it does, set endpoint to %[2]s, or use api_token. If not, remove it from fallback_endpoints.", c.servers[0].endpoint, s.endpoint)
}

func refusedByFallback(err error) bool {
	return errors.Is(err, errOtherCluster) || errors.Is(err, errFallbackRefuses)
}

func explainFallback(f *failure) error {
	if errors.Is(f.cause, errOtherCluster) {
		return problem.New("The fallback "+f.endpoint.String()+" belongs to another cluster",
			"%w, so it is not used. Remove it from fallback_endpoints.", f.cause)
	}
	return problem.New("The fallback "+f.endpoint.String()+" may belong to another cluster",
		"%w (HTTP 401). Remove it from fallback_endpoints, or correct the credentials if they are wrong or have expired.", f.cause)
}
