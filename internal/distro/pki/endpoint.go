package pki

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ParseEndpoint returns the one spelling, host:port, of an address, a name, host:port or an https
// URL. The port is 6443 unless it is written, in a URL too.
func ParseEndpoint(text string) (string, error) {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "https://"), "/")
	switch {
	case strings.Contains(text, "://"):
		return "", errors.New("the Kubernetes API is served over https only")
	case strings.ContainsAny(text, "/?#@%"):
		return "", errors.New("it must have no prefix length, path, query, user name or zone")
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, "6443"
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			host = text[1 : len(text)-1]
		}
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("the port must be a number from 1 to 65535")
	}
	if host, err = canonicalHost(host); err != nil {
		return "", err
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func canonicalHost(host string) (string, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		if address = address.Unmap(); address.IsUnspecified() || address.IsMulticast() {
			return "", errors.New("no node can connect to that address")
		}
		return address.String(), nil
	}
	host = strings.TrimSuffix(host, ".")
	// A last label of digits is a mistyped address, such as 10.0.0.256.
	last := host[strings.LastIndex(host, ".")+1:]
	if strings.Trim(last, "0123456789") == "" || len(validation.IsDNS1123Subdomain(host)) > 0 {
		return "", errors.New("the host is neither an IP address nor a DNS name")
	}
	return host, nil
}
