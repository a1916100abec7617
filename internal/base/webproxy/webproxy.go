// Package webproxy checks the HTTP proxy that a guest is to use, and sets a guest up for it.
// A proxy's URL may hold a password, so no error quotes one.
package webproxy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

// Spec is what the user wrote.
type Spec struct {
	HTTP, HTTPS string
	NoProxy     []string
}

// Proxy is a Spec in one spelling. No text of it needs quotes in a shell or in systemd's environment files.
type Proxy struct {
	HTTP, HTTPS Server
	// NoProxy is sorted. It holds names, domains with a leading dot, addresses and networks, or else only *.
	NoProxy []string
}

// Server is a proxy's address and login. The zero value is none.
type Server struct {
	// Address is the scheme, the host and the port.
	Address            string
	Username, Password string
}

// URL holds the password.
func (s Server) URL() string {
	if s.Username == "" {
		return s.Address
	}
	return strings.Replace(s.Address, "://", "://"+escape(s.Username)+":"+escape(s.Password)+"@", 1)
}

// escape also takes ~, which a shell expands after a colon.
func escape(text string) string {
	return strings.NewReplacer("+", "%20", "~", "%7E").Replace(url.QueryEscape(text))
}

// Parse names the faults' attributes below the given one, such as proxy.http.
func Parse(attribute string, spec Spec) (Proxy, error) {
	var p Proxy
	var httpErr, httpsErr error
	p.HTTP, httpErr = parseServer(attribute+".http", spec.HTTP)
	p.HTTPS, httpsErr = parseServer(attribute+".https", spec.HTTPS)
	errs := []error{httpErr, httpsErr}
	if httpErr == nil && httpsErr == nil && p.HTTP.Address == "" && p.HTTPS.Address == "" {
		errs = append(errs, problem.At(attribute, "The proxy has no address", `Set http, https or both, such as "http://proxy.example.com:3128", or remove %s.`, attribute))
	}
	var direct []string
	for i, item := range spec.NoProxy {
		// An item may be a whole NO_PROXY variable.
		for entry := range strings.FieldsSeq(strings.ReplaceAll(textfile.ToUTF8(item), ",", " ")) {
			if entry, valid := parseException(entry); valid {
				direct = append(direct, entry)
				continue
			}
			errs = append(errs, problem.At(fmt.Sprintf("%s.no_proxy[%d]", attribute, i), "The exception from the proxy is not valid",
				`Give a host, a domain such as ".example.com", an address, or a network such as "10.0.0.0/8". It takes no scheme, and * only before a domain.`))
			break
		}
	}
	return p.Except(direct...), errors.Join(errs...)
}

var hostName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9_])?$`)

func isHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Zone() == "" || hostName.MatchString(host)
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func parseServer(attribute, text string) (Server, error) {
	if text = strings.TrimSpace(textfile.ToUTF8(text)); text == "" {
		return Server{}, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	invalid := problem.At(attribute, "The proxy's URL is not valid",
		`Give an http or https URL with no path, such as "http://proxy.example.com:3128". In a user name or password, percent-encode all but letters and digits.`)
	u, err := url.Parse(text)
	if err != nil {
		return Server{}, invalid
	}
	// The port is written out, since curl would take 1080 where others take the scheme's.
	schemePort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	host, port := strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), cmp.Or(u.Port(), schemePort)
	password, _ := u.User.Password()
	hasMore := strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != ""
	if schemePort == "" || !isHost(host) || !isPort(port) || hasMore || password != "" && u.User.Username() == "" {
		return Server{}, invalid
	}
	return Server{u.Scheme + "://" + net.JoinHostPort(host, port), u.User.Username(), password}, nil
}

func parseException(entry string) (string, bool) {
	entry = strings.ToLower(entry)
	if network, err := netip.ParsePrefix(entry); err == nil {
		return network.Masked().String(), true
	}
	if address, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
		return address.String(), address.Zone() == ""
	}
	if strings.HasPrefix(entry, "*.") { // curl knows no wildcard.
		entry = entry[1:]
	}
	if host, port, err := net.SplitHostPort(entry); err == nil {
		return entry, isHost(strings.TrimPrefix(host, ".")) && isPort(port)
	}
	entry = strings.TrimSuffix(entry, ".")
	return entry, entry == "*" || hostName.MatchString(strings.TrimPrefix(entry, "."))
}

// Except adds hosts and networks that are reached directly. It skips what is empty or not valid.
func (p Proxy) Except(entries ...string) Proxy {
	all := slices.Clone(p.NoProxy)
	for _, entry := range entries {
		if entry, valid := parseException(entry); valid {
			all = append(all, entry)
		}
	}
	slices.Sort(all)
	if p.NoProxy = slices.Compact(all); slices.Contains(all, "*") {
		p.NoProxy = []string{"*"} // curl takes it only alone.
	}
	return p
}

// Carries reports whether a Go program sends its requests for a URL to the proxy.
func (p Proxy) Carries(target string) bool {
	u, err := url.Parse(target)
	if err != nil {
		return false
	}
	config := httpproxy.Config{HTTPProxy: p.HTTP.Address, HTTPSProxy: p.HTTPS.Address, NoProxy: strings.Join(p.NoProxy, ",")}
	through, _ := config.ProxyFunc()(u)
	return through != nil
}
