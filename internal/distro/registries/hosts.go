package registries

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// sortByHost gives each CA and login to the hosts that it is for.
func sortByHost(entries map[string]entry, unknown problem.Unknown) (Config, error) {
	c := Config{Mirrors: map[string][]Mirror{}, CAs: map[string]string{}, Logins: map[string]Login{}}
	var errs []error
	loginFrom := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		c.Mirrors[name] = e.mirrors
		c.trust(name, e)
		if e.login == (Login{}) || unknown.Has(e.attribute+".mirrors", e.attribute+".username", e.attribute+".password") {
			continue
		}
		switch host := loginHost(name, entries); {
		case host == Any:
			errs = append(errs, problem.At(e.attribute+".username", "The login would go to every registry", "Move it to the entry of the host that it is for."))
		case loginFrom[host] != "" && c.Logins[host] != e.login:
			errs = append(errs, problem.At(e.attribute+".username", "A host has two logins",
				"%s has another for %s, and a node keeps one for each host. Give both the same, or give it once in an entry for %[2]s.", loginFrom[host], host))
		default:
			c.Logins[host], loginFrom[host] = e.login, e.attribute
		}
	}
	return c, errors.Join(errs...)
}

// trust adds an entry's CA for the registry and its mirrors. That of Any is for its mirrors alone, if it has some.
func (c Config) trust(name string, e entry) {
	var hosts []string
	if name != Any || len(e.mirrors) == 0 {
		hosts = append(hosts, Host(name))
	}
	for _, mirror := range e.mirrors {
		if mirror.Scheme == "https" {
			hosts = append(hosts, mirror.Host)
		}
	}
	for _, host := range hosts {
		if !strings.Contains(c.CAs[host], e.ca) {
			c.CAs[host] += e.ca
		}
	}
}

// loginHost is the one host that gets an entry's login: its first mirror, unless that mirror's own entry
// has a login or is empty, and otherwise the registry.
func loginHost(name string, entries map[string]entry) string {
	mirrors := entries[name].mirrors
	if len(mirrors) == 0 {
		return Host(name)
	}
	if own := entries[mirrors[0].Host]; own.hasLogin || own.isEmpty {
		return Host(name)
	}
	return mirrors[0].Host
}
