//go:build e2e

package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// mirror serves all that is downloaded: the cloud image, packages and container images.
type mirror struct {
	*registry
	imageURL, imageChecksum string
}

func startMirror(t *testing.T, built string) *mirror {
	image := filepath.Join(built, "node.qcow2")
	m := &mirror{registry: newRegistry(t, filepath.Join(built, "layers")), imageURL: "http://127.0.0.1/node.qcow2"}
	m.imageChecksum, _ = digest(t, image)

	routes := http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(filepath.Join(built, "mirror"))))
	routes.HandleFunc("/node.qcow2", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, image) })
	routes.Handle("/v2/", m.registry)
	// Guests come to the gateway, and pvesim downloads only from loopback. This namespace has no other address.
	listener, err := net.Listen("tcp", ":80")
	must(t, err)
	server := &http.Server{Handler: routes}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { must(t, server.Close()) })
	return m
}

func digest(t *testing.T, path string) (sum string, size int64) {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	hash := sha256.New()
	size, err = io.Copy(hash, file)
	must(t, err)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), size
}
