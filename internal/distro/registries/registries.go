// Package registries checks the mirrors, CAs and logins of container registries, and sorts them by the host that each is for.
// No error quotes a password, or a mirror's URL, which may hold one by mistake.
package registries

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

const (
	// Any is the name that stands for every registry without an entry.
	Any = "*"
	// Images name Docker Hub as dockerHub, and a runtime dials dockerHubHost.
	dockerHub, dockerHubHost = "docker.io", "registry-1.docker.io"
)

// Spec is what the user wrote for one registry.
type Spec struct {
	Mirrors                           []string
	CACertificate, Username, Password string
}

// Config is what a container runtime needs.
type Config struct {
	// Mirrors has a key for each entry: the name that images use, or Any. They are tried in order, and then the registry.
	Mirrors map[string][]Mirror
	// CAs are PEM, and they and the Logins are by the host that is dialled, with its port. CAs may also have Any.
	CAs    map[string]string
	Logins map[string]Login
}

type Login struct{ Username, Password string }

// Mirror is the root of a registry's API. Its Path has /v2 in it.
type Mirror struct{ Scheme, Host, Path string }

func (m Mirror) URL() string { return m.Scheme + "://" + m.Host + m.Path }

// Host is what a runtime dials for a registry's name.
func Host(name string) string {
	if name == dockerHub {
		return dockerHubHost
	}
	return name
}

// Directory is containerd's name for the folder of a host.
func Directory(host string) string {
	if host == Any {
		return "_default"
	}
	return host
}

// entry is a Spec that was checked.
type entry struct {
	attribute string
	mirrors   []Mirror
	ca        string
	login     Login
	// hasLogin and isEmpty also hold while values are unknown.
	hasLogin, isEmpty bool
}

// Parse goes on past every fault.
func Parse(specs map[string]Spec, unknown problem.Unknown) (Config, error) {
	var errs []error
	entries := map[string]entry{}
	for _, key := range slices.Sorted(maps.Keys(specs)) {
		attribute := fmt.Sprintf("registries[%q]", key)
		name, valid := parseName(key)
		switch other, repeated := entries[name]; {
		case strings.Contains(key, "@"):
			errs = append(errs, problem.At("registries", "A registry's name holds a login", "Name the host alone, and set username and password."))
		case !valid:
			errs = append(errs, problem.At(attribute, "The registry's name is not valid",
				`Give the host as images name it, with any port but no scheme or path, such as "docker.io" or "registry.example.com:5000", or "*" for all others. `+
					"A registry without TLS takes its own http URL in mirrors."))
		case repeated:
			errs = append(errs, problem.At(attribute, "A registry has two entries", "It is the same registry as %s. Merge them.", other.attribute))
		default:
			e, err := parseEntry(attribute, specs[key], specs, unknown)
			entries[name], errs = e, append(errs, err)
		}
	}
	config, err := sortByHost(entries, slices.Concat(unknown, problem.Blamed(errors.Join(errs...))))
	return config, errors.Join(append(errs, err)...)
}

var hostPattern = regexp.MustCompile(`^([a-z0-9](?:[a-z0-9.-]{0,200}[a-z0-9])?|\[([0-9a-f:]+)\])(?::([1-9]\d*))?$`)

func isHost(host string) bool {
	match := hostPattern.FindStringSubmatch(host)
	if match == nil {
		return false
	}
	_, addressErr := netip.ParseAddr(match[2])
	_, portErr := strconv.ParseUint(match[3], 10, 16)
	return (match[2] == "" || addressErr == nil) && (match[3] == "" || portErr == nil)
}

func parseName(key string) (string, bool) {
	name := strings.ToLower(strings.TrimSpace(key))
	if name == "index.docker.io" || name == dockerHubHost {
		return dockerHub, true
	}
	// An image's name that starts with a bare word is one of Docker Hub.
	return name, name == Any || name == "localhost" || isHost(name) && strings.ContainsAny(name, ".:")
}

func parseEntry(attribute string, spec Spec, all map[string]Spec, unknown problem.Unknown) (entry, error) {
	// A password from a file ends in a line break that is no part of it.
	login := Login{strings.TrimSpace(textfile.ToUTF8(spec.Username)), strings.TrimRight(textfile.ToUTF8(spec.Password), "\r\n")}
	e := entry{attribute: attribute, login: login, hasLogin: login != Login{} || unknown.Has(attribute+".username", attribute+".password")}
	e.isEmpty = !e.hasLogin && len(spec.Mirrors) == 0 && spec.CACertificate == "" && !unknown.Has(attribute)
	var errs []error
	for i, text := range spec.Mirrors {
		mirror, err := parseMirror(fmt.Sprintf("%s.mirrors[%d]", attribute, i), text, all)
		if errs = append(errs, err); err == nil && !slices.Contains(e.mirrors, mirror) {
			e.mirrors = append(e.mirrors, mirror)
		}
	}
	if spec.CACertificate != "" {
		var err error
		if e.ca, err = certificate.ReadCA(spec.CACertificate); err != nil {
			errs = append(errs, problem.At(attribute+".ca_certificate", "The registry's CA cannot be read", "Cannot use it: %w.", err))
		}
	}
	switch {
	case login.Username == "" && login.Password != "":
		errs = append(errs, problem.At(attribute+".username", "The registry's login lacks its user name", "Set username beside password. With a token, the registry's manual says which name to use."))
	case login.Password == "" && login.Username != "":
		errs = append(errs, problem.At(attribute+".password", "The registry's login lacks its password", "Set password, or remove username."))
	case strings.Contains(login.Username, ":") || !isText(login.Username):
		errs = append(errs, problem.At(attribute+".username", "The user name is not valid", "HTTP's basic authentication allows no colon or control character in it. Correct it."))
	case !isText(login.Password):
		errs = append(errs, problem.At(attribute+".password", "The password is not valid", "It holds a control character, or is not text. Copy it again."))
	}
	return e, errors.Join(errs...)
}

// isText allows for a password that is a whole JSON file, as Google's is.
func isText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\r\n", r) || r == 0x7f })
}

var pathPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

func parseMirror(attribute, text string, all map[string]Spec) (Mirror, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	if strings.Contains(text, "@") {
		return Mirror{}, problem.At(attribute, "The mirror's URL holds a login", "Take it out of the URL, and set username and password.")
	}
	invalid := problem.At(attribute, "The mirror is not valid", `Give an http or https URL with no query, such as "https://mirror.example.com" or "https://harbor.example.com/dockerhub".`)
	u, err := url.Parse(text)
	if err != nil {
		return Mirror{}, invalid
	}
	m := Mirror{u.Scheme, Host(strings.ToLower(u.Host)), strings.TrimRight(u.Path, "/")}
	schemePort := map[string]string{"http": ":80", "https": ":443"}[m.Scheme]
	if schemePort == "" || !isHost(m.Host) || !pathPattern.MatchString(m.Path) || u.RawQuery+u.Fragment != "" {
		return Mirror{}, invalid
	}
	// A runtime finds a login by the host's exact spelling.
	if _, named := all[m.Host]; !named {
		m.Host = strings.TrimSuffix(m.Host, schemePort)
	}
	// A path is a project, as in an image's name, unless it says where the API is.
	if !slices.Contains(strings.Split(m.Path, "/"), "v2") {
		m.Path = "/v2" + m.Path
	}
	return m, nil
}
