package proxmox

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"terraform-provider-pve/internal/test/testenv/reserved"
)

const testToken = "tf@pve!ci=0b1c-hunter2"

// testEndpoint is a TLS server on loopback that counts its requests.
type testEndpoint struct {
	*httptest.Server
	requests atomic.Int32
}

func startEndpoint(t *testing.T, handler http.HandlerFunc) *testEndpoint {
	t.Helper()
	e := &testEndpoint{}
	e.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.requests.Add(1)
		handler(w, r)
	}))
	e.Config.ErrorLog = log.New(io.Discard, "", 0)
	e.StartTLS()
	t.Cleanup(e.Close)
	return e
}

// stoppedEndpoint returns a URL on which connections are refused.
func stoppedEndpoint(t *testing.T) string {
	t.Helper()
	return "https://" + reserved.Address(t)
}

func clientWith(t *testing.T, cfg Config) *Client {
	t.Helper()
	c, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func clientFor(t *testing.T, urls ...string) *Client {
	t.Helper()
	return clientWith(t, Config{Endpoints: urls, Token: testToken, Trust: Trust{Insecure: true}})
}

func answering(data string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, `{"data":%s}`, data) }
}

// refusing writes its own status line, since net/http has no way to set a reason phrase.
func refusing(statusLine, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", statusLine, len(body), body)
		_ = conn.Close()
	}
}

func hangingUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// inTurn serves each handler once, and the last from then on.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var served atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(served.Add(1)), len(handlers))-1](w, r)
	}
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q is missing from: %v", word, err)
		}
	}
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a secret is in: %v", err)
	}
}
