package pvesim

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/router"
	"terraform-provider-pve/internal/pvesim/core/wire"
)

// StartInMemory is Start without a listener, whose waiting for connections would keep the clock of
// testing/synctest from moving. Requests reach it through the transport.
func StartInMemory(options Options, tempDir string) (_ *Server, _ http.RoundTripper, err error) {
	lifetime, cancel := context.WithCancel(context.Background())
	s := &Server{tempDir: tempDir, cancel: cancel}
	if s.cluster, err = cluster.New(lifetime, options, tempDir); err != nil {
		return s, nil, err
	}
	s.cluster.Lock()
	defer s.cluster.Unlock()
	s.router, s.Controls, err = connect(s.cluster, wire.Certificates{})
	return s, directTransport{s.router}, err
}

type directTransport struct{ router *router.Router }

func (t directTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := t.router.Serve(r)
	if answer.Drop {
		return nil, io.EOF
	}
	return &http.Response{
		StatusCode: answer.Status, Status: fmt.Sprint(answer.Status, " ", answer.Reason), Body: io.NopCloser(bytes.NewReader(answer.Body)),
	}, nil
}
