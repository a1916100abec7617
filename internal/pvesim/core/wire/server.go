// Package wire speaks HTTP as pveproxy does. net/http cannot: Proxmox puts an error's text in the
// reason phrase.
package wire

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	idleTimeout     = 5 * time.Second
	firstTimeout    = time.Minute // a handshake on a busy machine
	requestsPerConn = 100
)

type Reply struct {
	Status      int
	Reason      string
	ContentType string
	Body        []byte
	// Drop closes the connection instead of answering.
	Drop bool
}

// Server is an HTTPS listener on a free loopback port.
type Server struct {
	Certificates
	listener net.Listener
	running  sync.WaitGroup
}

// Listen opens the port until ctx ends.
func Listen(ctx context.Context, names []string) (*Server, error) {
	certificates, err := newCertificates(names)
	if err != nil {
		return nil, fmt.Errorf("making certificates: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	return &Server{Certificates: certificates, listener: listener}, nil
}

// URL is https://127.0.0.1:port.
func (s *Server) URL() string { return "https://" + s.listener.Addr().String() }

// Serve answers requests in the background until ctx, which must be Listen's, ends.
func (s *Server) Serve(ctx context.Context, handle func(*http.Request) Reply) {
	config := &tls.Config{Certificates: []tls.Certificate{s.leaf}, MinVersion: tls.VersionTLS12}
	s.running.Go(func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() {
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				serveConnection(tls.Server(conn, config), handle)
			})
		}
	})
}

// Wait returns when the port and every connection are closed.
func (s *Server) Wait() { s.running.Wait() }

func serveConnection(conn net.Conn, handle func(*http.Request) Reply) {
	defer func() { _ = conn.Close() }()
	reader := bufio.NewReader(conn)
	for served := 1; ; served++ {
		if served > 1 && !awaitRequest(conn, reader) {
			return
		}
		_ = conn.SetReadDeadline(time.Now().Add(firstTimeout))
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		_ = conn.SetReadDeadline(time.Time{})
		if strings.EqualFold(request.Header.Get("Expect"), "100-continue") {
			_, _ = io.WriteString(conn, "HTTP/1.1 100 Continue\r\n\r\n")
		}
		reply := handle(request)
		// Closing with unread data would reset the connection and lose the reply.
		if _, err := io.Copy(io.Discard, request.Body); err != nil || reply.Drop {
			return
		}
		last := request.Close || reply.Status >= http.StatusBadRequest || served == requestsPerConn
		if _, err := conn.Write(reply.encode(last)); err != nil || last {
			return
		}
	}
}

// awaitRequest looks twice: after a stall of this process, the first look may time out on a request that came in time.
func awaitRequest(conn net.Conn, reader *bufio.Reader) bool {
	const secondLook = 100 * time.Millisecond
	for _, timeout := range []time.Duration{idleTimeout - secondLook, secondLook} {
		_ = conn.SetReadDeadline(time.Now().Add(timeout))
		if _, err := reader.Peek(1); err == nil {
			return true
		}
	}
	return false
}

func (r Reply) encode(last bool) []byte {
	var out bytes.Buffer
	reason, _, _ := strings.Cut(strings.ReplaceAll(r.Reason, "\r", "\n"), "\n")
	fmt.Fprintf(&out, "HTTP/1.1 %d %s\r\nServer: pve-api-daemon/3.0\r\nCache-Control: max-age=0\r\n", r.Status, reason)
	fmt.Fprintf(&out, "Date: %s\r\nContent-Length: %d\r\n", time.Now().UTC().Format(http.TimeFormat), len(r.Body))
	if r.ContentType != "" {
		fmt.Fprintf(&out, "Content-Type: %s\r\n", r.ContentType)
	}
	connection := "Keep-Alive"
	if last {
		connection = "close"
	}
	fmt.Fprintf(&out, "Connection: %s\r\n\r\n%s", connection, r.Body)
	return out.Bytes()
}

// Certificates is a cluster's own CA and the certificate that it signed for the API.
type Certificates struct {
	CA          string // PEM
	Fingerprint string // of the API's certificate, as Proxmox shows it
	leaf        tls.Certificate
}

func newCertificates(names []string) (Certificates, error) {
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Certificates{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Certificates{}, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "pvesim cluster CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err != nil {
		return Certificates{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "pvesim"}, NotBefore: from, NotAfter: until,
		DNSNames: append([]string{"localhost"}, names...), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, key.Public(), caKey)
	if err != nil {
		return Certificates{}, err
	}
	return Certificates{
		CA:          string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER})),
		Fingerprint: strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(der)), " ", ":"),
		leaf:        tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
	}, nil
}

// Certificate is the API's, in PEM.
func (c Certificates) Certificate() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.leaf.Certificate[0]}))
}
