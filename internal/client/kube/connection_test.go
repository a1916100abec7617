package kube_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/test/testenv/await"
)

// balancer stands for a load balancer: its first connection leads to a control plane that then fails, and later ones to a sound one.
type balancer struct {
	net.Listener
	first atomic.Pointer[severable]
}

// severable stays open when its other end loses power.
type severable struct {
	net.Conn
	severed atomic.Bool
}

func (b *balancer) Accept() (net.Conn, error) {
	conn, err := b.Listener.Accept()
	if wrapped := (&severable{Conn: conn}); err == nil && b.first.CompareAndSwap(nil, wrapped) {
		return wrapped, nil
	}
	return conn, err
}

func (c *severable) Write(data []byte) (int, error) {
	if c.severed.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

// startBalancer has fail answer every request on the first connection.
func startBalancer(t *testing.T, fail func(*balancer, http.ResponseWriter, *http.Request)) *kube.Client {
	b := &balancer{}
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RemoteAddr == b.first.Load().RemoteAddr().String() {
			fail(b, w, r)
			return
		}
		_, _ = io.WriteString(w, r.Proto)
	}))
	b.Listener, s.Listener, s.EnableHTTP2 = s.Listener, b, true
	s.StartTLS()
	t.Cleanup(s.Close)
	client, err := kube.NewWithTimeout(kube.Access{Kubeconfig: `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: t}}],
  clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: "` + s.URL + `"}}]}`}, await.Patience)
	must(t, err)
	return client
}

func TestAnAPIServerThatCannotServeIsNotAskedAgain(t *testing.T) {
	client := startBalancer(t, func(_ *balancer, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) })
	_, err := whoAmI(t.Context(), client)
	wantError(t, err, "Could not ask")
	wantUser(t, client, "HTTP/2.0")
}

func TestAnAPIServerThatHangsIsNotAskedAgain(t *testing.T) {
	var waiting sync.WaitGroup
	waiting.Add(1)
	client := startBalancer(t, func(_ *balancer, _ http.ResponseWriter, r *http.Request) {
		waiting.Done()
		<-r.Context().Done()
	})
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		waiting.Wait()
		giveUp()
	}()
	if _, err := whoAmI(ctx, client); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a request that was given up", err)
	}
	wantUser(t, client, "HTTP/2.0")
}

func TestAControlPlaneThatLosesPowerIsNoticedBeforeTheRequestTimesOut(t *testing.T) {
	t.Parallel()
	if kube.TimeToNoticeALostConnection >= kube.RequestTimeout {
		t.Errorf("the pings take %s, and a request is given %s", kube.TimeToNoticeALostConnection, kube.RequestTimeout)
	}
	client := startBalancer(t, func(b *balancer, _ http.ResponseWriter, _ *http.Request) { b.first.Load().severed.Store(true) })
	// client-go repeats a read whose connection was lost, so this is a write.
	err := client.CoreV1().RESTClient().Delete().AbsPath("/whoami").Do(t.Context()).Error()
	if !kube.IsUnavailable(err) || !strings.Contains(err.Error(), "connection lost") {
		t.Errorf("got %v, want a lost connection", err)
	}
	wantUser(t, client, "HTTP/2.0")
}
