package cloudinit_test

import (
	"testing"

	"terraform-provider-pve/internal/base/cloudinit"
)

var everyKindOfNIC = cloudinit.Seed{
	NICs: []cloudinit.NIC{
		// Unquoted, YAML 1.1 reads this MAC address as a number.
		{MAC: "52:54:00:12:34:56", MTU: 1450, Address: "192.0.2.21/32", Gateway: "198.51.100.1", IPv6Address: "2001:db8::21/128", IPv6Gateway: "2001:db8:1::1"},
		{MAC: "BC:24:11:00:00:01", MTU: 9000, Address: "dhcp", IPv6Address: "dhcp"},
		{MAC: "BC:24:11:00:00:02", Address: "203.0.113.5/24", Gateway: "203.0.113.1", IPv6Address: "auto"},
		{MAC: "BC:24:11:00:00:03"},
	},
	DNSServers: []string{"192.0.2.53", "2001:db8::53"},
	DNSSearch:  []string{"example.test"},
}

func TestIfupdownGetsEveryAddressRouteAndResolver(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	wantAll(t, boot(t, render(t, everyKindOfNIC)).ENI,
		"iface eth0 inet static", "address 192.0.2.21/32", "gateway 198.51.100.1", "mtu 1450",
		"iface eth0 inet6 static", "address 2001:db8::21/128", "gateway 2001:db8:1::1",
		"dns-nameservers 192.0.2.53 2001:db8::53", "dns-search example.test",
		"iface eth1 inet dhcp", "iface eth1 inet6 dhcp", "metric 4097", "address 203.0.113.5/24", "iface eth3 inet manual")
}

func TestNetplanGetsEveryAddressRouteAndResolver(t *testing.T) {
	if !installed(t, "cloud-init", "netplan") {
		return
	}
	units := networkd(t, everyKindOfNIC)
	for i, phrases := range [][]string{
		{
			"MACAddress=52:54:00:12:34:56", "MTUBytes=1450", "Address=192.0.2.21/32", "Gateway=198.51.100.1", "Gateway=2001:db8:1::1",
			"Destination=198.51.100.1/32", "Destination=2001:db8:1::1/128", "Scope=link", "DNS=192.0.2.53", "Domains=example.test",
		},
		{"MACAddress=bc:24:11:00:00:01", "DHCP=yes", "RouteMetric=4097", "UseDNS=false", "UseMTU=false"},
		{"Address=203.0.113.5/24", "IPv6AcceptRA=yes", "Destination=0.0.0.0/0\nGateway=203.0.113.1\nMetric=4098"},
	} {
		wantAll(t, units[i], phrases...)
	}
}

func TestNameServersApplyBesideDHCP(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	g := boot(t, render(t, cloudinit.Seed{NICs: []cloudinit.NIC{{MAC: "BC:24:11:00:00:01", Address: "dhcp"}}, DNSServers: []string{"192.0.2.53"}}))
	wantAll(t, g.ENI, "dns-nameservers 192.0.2.53")
	wantAll(t, g.Netplan, "- 192.0.2.53", "use-dns: false")
}

func TestNetworkDataReplacesTheGeneratedFile(t *testing.T) {
	seed := everyKindOfNIC
	seed.NetworkData = []byte("version: 1\nconfig: []\n")
	if got := render(t, seed).NetworkConfig; string(got) != string(seed.NetworkData) {
		t.Errorf("got %q", got)
	}
}

func TestBadAddressNamesItsAttribute(t *testing.T) {
	for attribute, nic := range map[string]cloudinit.NIC{
		"address":      {Address: "192.0.2.21"},
		"gateway":      {Address: "192.0.2.21/24", Gateway: "2001:db8::1"},
		"ipv6_gateway": {IPv6Address: "2001:db8::21/64", IPv6Gateway: "router"},
	} {
		_, err := cloudinit.Seed{NICs: []cloudinit.NIC{{}, nic}}.Render()
		wantProblem(t, err, "networks[1]."+attribute, "not valid")
	}
}
