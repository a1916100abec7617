package proxmox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

// passes is how often the endpoints are gone through while the failures look momentary.
const passes = 3

// failure is one attempt that did not succeed.
type failure struct {
	request  request
	endpoint Endpoint
	// sent is false when the request provably never left, as when the login before it failed.
	sent bool
	// login is true when it was the login that failed.
	login bool
	cause error
}

// send tries the endpoints in turn, beginning with the one that answered last.
func (c *Client) send(ctx context.Context, r request) (envelope, error) {
	release, err := c.slots.take(ctx, r)
	if err != nil {
		return envelope{}, fmt.Errorf("%s was not sent: %w", r, err)
	}
	defer release()

	var (
		reply    envelope
		failures []*failure
		pass     int
	)
	// A context that ends between two passes leaves the failures of the last one to report.
	_ = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		pass++
		reply, failures = c.tryEach(ctx, r)
		again := false
		for _, f := range failures {
			if !f.repeatable() {
				return true, nil
			}
			again = again || f.transient()
		}
		return !again || pass == passes, nil
	})
	if len(failures) == 0 {
		return reply, nil
	}
	return envelope{}, c.report(ctx, failures)
}

func (c *Client) tryEach(ctx context.Context, r request) (envelope, []*failure) {
	var failures []*failure
	first := int(c.preferred.Load())
	for step := range c.servers {
		index := (first + step) % len(c.servers)
		reply, f := c.attemptAt(ctx, c.servers[index], r)
		if f != nil && f.endpointAtFault() {
			failures = append(failures, f)
			if f.repeatable() && ctx.Err() == nil {
				continue
			}
			return envelope{}, []*failure{f}
		}
		if step > 0 && c.preferred.CompareAndSwap(int32(first), int32(index)) {
			problem.Warn(ctx, problem.New("The Proxmox endpoint "+failures[0].endpoint.String()+" is not usable",
				"%v. The provider goes on through %s.", failures[0].cause, c.servers[index].endpoint))
		}
		if f != nil {
			return envelope{}, []*failure{f}
		}
		return reply, nil
	}
	return envelope{}, failures
}

func (c *Client) report(ctx context.Context, failures []*failure) error {
	f := failures[0]
	var err error
	switch {
	case ctx.Err() != nil && f.status() == 0:
		err = fmt.Errorf("%s got no reply from %s: %w", f.request, f.endpoint, context.Cause(ctx))
	case len(failures) == 1:
		err = c.servers[0].config.explain(f)
	default:
		each := lists.Map(failures, func(f *failure) error { return c.servers[0].config.explain(f) })
		err = problem.New("None of the Proxmox endpoints is usable", "%w", errors.Join(each...))
	}
	if !f.repeatable() && (f.replyLost() || startedUnlisted(f.cause)) {
		return unknownOutcome{err}
	}
	return err
}

func (f *failure) status() int {
	if refusal, ok := errors.AsType[*APIError](f.cause); ok {
		return refusal.Status
	}
	return 0
}

// repeatable reports whether sending the request again cannot do its work twice.
func (f *failure) repeatable() bool {
	return f.request.isRead() || !f.sent || f.status() == statusHostUnreachable
}

// endpointAtFault reports whether another endpoint might do better.
func (f *failure) endpointAtFault() bool {
	var local *localError
	switch status := f.status(); {
	case status == 0:
		return !errors.As(f.cause, &local) && !errors.Is(f.cause, errReplyTooLarge)
	case status >= statusHostUnreachable:
		return f.login || f.request.host() == ""
	default:
		return isGatewayStatus(status)
	}
}

func (f *failure) replyLost() bool {
	status := f.status()
	return status == 0 || status > statusHostUnreachable || isGatewayStatus(status)
}

// transient reports whether the same request may well succeed a moment later. A timeout
// has waited long enough.
func (f *failure) transient() bool {
	var (
		untrusted *untrustedError
		foreign   *foreignReply
		local     *localError
	)
	if f.status() != 0 {
		text := f.cause.Error()
		return f.replyLost() && f.status() != http.StatusGatewayTimeout &&
			!strings.Contains(text, "timed out") && !strings.Contains(text, "certificate")
	}
	return !isTimeout(f.cause) && !errors.Is(f.cause, errReplyTooLarge) && !refusedByFallback(f.cause) &&
		!errors.As(f.cause, &untrusted) && !errors.As(f.cause, &foreign) && !errors.As(f.cause, &local)
}

// isGatewayStatus recognises a reverse proxy that lost touch with Proxmox. 520 to 524 are Cloudflare's.
func isGatewayStatus(status int) bool {
	return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout || status >= 520 && status <= 524
}

func isTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}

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
