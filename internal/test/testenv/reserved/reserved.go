// Package reserved gives a test loopback ports that stay its own. The port of a closed httptest
// server does not: the next listener of any process may get it, and would answer in its place.
package reserved

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// Address returns a host and port at which connections are refused until the test ends.
func Address(t testing.TB) string {
	t.Helper()
	group, err := daemon.NewGroup("testenv-port")
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, group.Close()) })
	ports, err := group.Ports(1)
	expect.NoError(t, err)
	return fmt.Sprint("127.0.0.1:", ports[0])
}

// Server returns an unstarted server whose port refuses connections once it is closed.
func Server(t testing.TB, handler http.Handler) *httptest.Server {
	t.Helper()
	listener, err := net.Listen("tcp", Address(t))
	expect.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	t.Cleanup(server.Close)
	return server
}
