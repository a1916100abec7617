package proxmox

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/textfile"
)

const (
	apiRoot     = "/api2/json"
	defaultPort = "8006"
)

var (
	hostName = regexp.MustCompile(`^\w[\w.-]*$`)
	apiGuess = regexp.MustCompile(`/api(/json|/v\d+)?$|/api2(/|$)`)
)

// Endpoint is where one host, or a reverse proxy before it, serves the API.
type Endpoint struct {
	host   string // with its port, if one was given
	prefix string // a reverse proxy's path, with no slash at the end
}

// ParseEndpoint takes a URL with or without scheme, /api2/json and a browser's fragment. It adds no
// port, since a reverse proxy on 443 is common. Errors never quote the text, which may hold a secret.
func ParseEndpoint(text string) (Endpoint, error) {
	text, _, _ = strings.Cut(trim(text), "#")
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	malformed := errors.New("it is not a URL such as https://pve1.example.com:8006 or https://[2001:db8::5]:8006")
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return Endpoint{}, malformed
	case u.Scheme != "https":
		return Endpoint{}, errors.New("the API is served only over TLS, so begin it with https://")
	case u.User != nil:
		return Endpoint{}, errors.New("it holds credentials, which belong in api_token, or in username and password")
	case !validHost(u):
		return Endpoint{}, malformed
	}
	prefix := strings.TrimRight(u.Path, "/")
	if before, found := strings.CutSuffix(prefix, apiRoot); found {
		prefix = strings.TrimRight(before, "/")
	} else if apiGuess.MatchString(prefix) {
		return Endpoint{}, errors.New("its path is not the API's; write https://HOST:8006 or https://HOST:8006/api2/json")
	}
	return Endpoint{host: u.Host, prefix: prefix}, nil
}

func validHost(u *url.URL) bool {
	if u.Port() != "" || strings.HasSuffix(u.Host, ":") {
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
			return false
		}
	}
	if len(u.Hostname()) > 254 {
		return false
	}
	if strings.HasPrefix(u.Host, "[") {
		address, err := netip.ParseAddr(u.Hostname())
		return err == nil && (address.Zone() == "" || hostName.MatchString(address.Zone()))
	}
	return hostName.MatchString(u.Hostname())
}

// String returns the URL without /api2/json.
func (e Endpoint) String() string {
	return (&url.URL{Scheme: "https", Host: e.host, Path: e.prefix}).String()
}

// APIURL returns the URL with /api2/json.
func (e Endpoint) APIURL() string { return e.String() + apiRoot }

func (e Endpoint) origin() string { return Endpoint{host: e.host}.String() }

func (e Endpoint) hostname() string { return (&url.URL{Host: e.host}).Hostname() }

func (e Endpoint) port() string { return (&url.URL{Host: e.host}).Port() }

func (e Endpoint) onDefaultPort() string {
	return Endpoint{host: net.JoinHostPort(e.hostname(), defaultPort)}.String()
}

// trim drops what a file or a shell leaves around a value: a byte order mark, space and quotes.
func trim(text string) string {
	return strings.Trim(textfile.TrimLines(text), " \t\n\"'")
}
