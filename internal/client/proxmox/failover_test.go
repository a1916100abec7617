package proxmox

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-pve/internal/base/problem"
)

func TestAWriteThatNeverLeftGoesToTheFallback(t *testing.T) {
	fallback := startEndpoint(t, answering("null"))
	ctx, warnings := problem.Collect(t.Context())
	if err := clientFor(t, stoppedEndpoint(t), fallback.URL).Post(ctx, "/pools", nil, nil); err != nil || fallback.requests.Load() != 1 {
		t.Fatalf("%d requests, %v", fallback.requests.Load(), err)
	}
	if len(warnings.List()) != 1 {
		t.Fatalf("warnings: %v", warnings.List())
	}
}

func TestAWriteWhoseLoginWasLostGoesToTheFallback(t *testing.T) {
	c := passwordClient(t, "hunter2", startEndpoint(t, hangingUp).URL, ticketServer(t, new(atomic.Int32)).URL)
	if err := c.Post(t.Context(), "/pools", nil, nil); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyReadsAreRepeatedAfterALostReply(t *testing.T) {
	for name, lose := range map[string]http.HandlerFunc{
		"hang-up": hangingUp,
		"proxy":   refusing("502 Bad Gateway", ""),
		"596":     refusing("596 Broken pipe", ""),
	} {
		t.Run(name, func(t *testing.T) {
			// The first answer leaves a connection to reuse, on which net/http has retries of its own.
			primary, fallback := startEndpoint(t, inTurn(answering("null"), lose)), startEndpoint(t, answering("null"))
			c := clientFor(t, primary.URL, fallback.URL)
			if err := c.Get(t.Context(), "/pools", nil, nil); err != nil {
				t.Fatal(err)
			}
			err := c.Delete(t.Context(), "/pools", nil, nil)
			if !IsOutcomeUnknown(err) || primary.requests.Load() != 2 || fallback.requests.Load() != 0 {
				t.Fatalf("%d and %d requests, %v", primary.requests.Load(), fallback.requests.Load(), err)
			}
			for range 2 {
				if err := c.Get(t.Context(), "/pools", nil, nil); err != nil {
					t.Fatal(err)
				}
			}
			if n := primary.requests.Load(); n != 3 {
				t.Fatalf("the failed endpoint got %d requests", n)
			}
		})
	}
}

func TestAReadIsRetriedBriefly(t *testing.T) {
	if err := clientFor(t, startEndpoint(t, inTurn(hangingUp, hangingUp, answering("null"))).URL).Get(t.Context(), "/version", nil, nil); err != nil {
		t.Fatal(err)
	}
	broken := startEndpoint(t, hangingUp)
	err := clientFor(t, broken.URL).Get(t.Context(), "/version", nil, nil)
	if wantWords(t, err, "did not reply"); broken.requests.Load() != passes || IsOutcomeUnknown(err) {
		t.Fatalf("%d requests, %v", broken.requests.Load(), err)
	}
}

func TestADeadHostBehindAHealthyEndpointCausesNoFailover(t *testing.T) {
	fallback := startEndpoint(t, answering("null"))
	err := clientFor(t, startEndpoint(t, refusing("595 No route to host", "")).URL, fallback.URL).Get(t.Context(), "/nodes/pve3/status", nil, nil)
	if !IsHostDown(err) || fallback.requests.Load() != 0 {
		t.Fatalf("%d requests, %v", fallback.requests.Load(), err)
	}
}

func TestWhenNoEndpointAnswersEachIsNamed(t *testing.T) {
	a, b := stoppedEndpoint(t), startEndpoint(t, refusing("503 Service Unavailable", "")).URL
	wantWords(t, clientFor(t, a, b).Get(t.Context(), "/version", nil, nil), "None of the Proxmox endpoints", a, b)
}

func TestASilentEndpointTimesOut(t *testing.T) {
	e := startEndpoint(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	c := clientWith(t, Config{Endpoints: []string{e.URL}, Token: testToken, Trust: Trust{Insecure: true}, ReplyTimeout: 200 * time.Millisecond})
	if err := c.Get(t.Context(), "/version", nil, nil); !isTimeout(err) || e.requests.Load() > 1 {
		t.Fatalf("%d requests, %v", e.requests.Load(), err)
	}
}

func TestAnInterruptedWriteMayHaveHappened(t *testing.T) {
	cause := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	e := startEndpoint(t, func(_ http.ResponseWriter, r *http.Request) { cancel(cause); <-r.Context().Done() })
	if err := clientFor(t, e.URL).Post(ctx, "/pools", nil, nil); !IsOutcomeUnknown(err) || !errors.Is(err, cause) {
		t.Fatal(err)
	}
}
