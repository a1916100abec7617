package daytwo

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
)

// kubeconfigNaming names an address that is never dialled: a proxy on loopback leads to the API server.
func (w *world) kubeconfigNaming(address string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		front, _, err := http.NewResponseController(rw).Hijack()
		if err != nil {
			return
		}
		_, _ = io.WriteString(front, "HTTP/1.1 200 OK\r\n\r\n")
		w.splice(front)
	}))
	w.t.Cleanup(proxy.Close)
	return strings.Replace(w.k.Kubeconfig, "server: "+w.k.Config.Host,
		fmt.Sprintf("server: https://%s:6443\n    tls-server-name: 127.0.0.1\n    proxy-url: %s", address, proxy.URL), 1)
}

// splice joins a connection to the API server until either ends.
func (w *world) splice(front net.Conn) {
	defer front.Close()
	back, err := net.Dial("tcp", strings.TrimPrefix(w.k.Config.Host, "https://"))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(back, front)
		_ = back.Close()
	}()
	_, _ = io.Copy(front, back)
}

func TestTheNodeThatTheKubeconfigNamesIsNotRebuilt(t *testing.T) {
	w := start(t)
	w.direct.ExternalEtcd = true
	config := func(first string) []spec.Node {
		return planeSpecs(3, mayRebuild, staticAddress, runs("one"), only("cp-0", runs(first)))
	}
	w.direct.Want(config("one")).Apply()
	w.connect(w.kubeconfigNaming("192.0.2.21"))
	w.direct.Want(config("two")).TryApply().ExpectError("The kubeconfig reaches the cluster through cp-0", "another control plane")
	w.expectBoots(1, "cp-0")
	w.expectInService("cp-0")

	w.connect(w.kubeconfigNaming("192.0.2.22"))
	w.direct.Apply()
	w.expectRebuilt("two", "cp-0")
}
