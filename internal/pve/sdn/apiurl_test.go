package sdn

import (
	"net/netip"
	"net/url"
	"reflect"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
)

func TestGuestsAreSentToAHostThatTheyDoNotLeaveBy(t *testing.T) {
	hosts := []proxmox.HostStatus{
		{Name: "pve1", IP: "192.0.2.11", Online: true}, {Name: "pve2", IP: "192.0.2.12", Online: true},
		{Name: "pve3", IP: "2001:db8::13", Online: true}, {Name: "pve4", IP: "192.0.2.14"},
	}
	dns := map[string][]string{
		"pve1.example.com": {"192.0.2.11"}, "pve2.example.com": {"192.0.2.12"}, "alias.example.com": {"192.0.2.11"}, "proxy.example.com": {"192.0.2.80"},
	}
	all := []string{"pve1", "pve2", "pve3", "pve4"}
	usual, second := Exits{all, "pve1"}, APIAccess{URL: apiURL("192.0.2.12"), ByAddress: true}
	third := APIAccess{URL: "https://[2001:db8::13]:8006/api2/json", ByAddress: true}
	for name, c := range map[string]struct {
		exits             Exits
		endpoint, current string
		lone              bool
		want              APIAccess
	}{
		"the exit host's address":      {exits: usual, endpoint: "192.0.2.11", want: second},
		"another of its addresses":     {exits: usual, endpoint: "198.51.100.11", want: second},
		"an alias of it":               {exits: usual, endpoint: "alias.example.com", want: second},
		"a tunnel":                     {exits: usual, endpoint: "127.0.0.1", want: second},
		"its name":                     {exits: usual, endpoint: "PVE1.example.com", want: APIAccess{URL: apiURL("pve2.example.com")}},
		"its name, where no other has": {exits: usual, endpoint: "pve1.example.org", want: second},
		"another host":                 {exits: usual, endpoint: "192.0.2.12", current: third.URL, want: APIAccess{URL: second.URL}},
		"a reverse proxy":              {exits: usual, endpoint: "proxy.example.com", want: APIAccess{URL: apiURL("proxy.example.com")}},
		"a host that is no exit":       {exits: Exits{all[:2], "pve1"}, endpoint: "192.0.2.11", want: third},
		"no primary":                   {exits: Exits{Hosts: all[:2]}, endpoint: "192.0.2.12", want: third},
		"no primary, and all are exits": {
			exits: Exits{Hosts: all}, endpoint: "192.0.2.12", want: APIAccess{URL: second.URL, UnreachableHosts: all},
		},
		"a lone host": {
			exits: Exits{all[:1], "pve1"}, endpoint: "192.0.2.11", lone: true, want: APIAccess{URL: apiURL("192.0.2.11"), UnreachableHosts: all[:1]},
		},
		"the current host is down": {
			exits: usual, endpoint: "192.0.2.11", current: apiURL("192.0.2.14"), want: APIAccess{URL: apiURL("192.0.2.14"), ByAddress: true},
		},
		"the current name does not resolve": {
			exits: usual, endpoint: "pve1.example.com", current: apiURL("pve3.example.com"), want: APIAccess{URL: apiURL("pve3.example.com")},
		},
		"the current host has become the exit": {
			exits: Exits{all, "pve2"}, endpoint: "127.0.0.1", current: second.URL, want: APIAccess{URL: apiURL("192.0.2.11"), ByAddress: true},
		},
	} {
		endpoint, err := url.Parse(apiURL(c.endpoint))
		if err != nil {
			t.Fatal(err)
		}
		search := apiSearch{
			exits: c.exits, endpoint: endpoint, hosts: hosts,
			addressesOf: func(host string) []string { return map[string][]string{"pve1": {"198.51.100.11"}}[host] },
			resolve: func(name string) []string {
				if _, err := netip.ParseAddr(name); err == nil {
					return []string{name}
				}
				return dns[name]
			},
		}
		if c.lone {
			search.hosts = hosts[:1]
		}
		if got := search.choose(c.current); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
