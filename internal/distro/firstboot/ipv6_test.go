package firstboot_test

import (
	"testing"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func dualStack(s spec) spec {
	s.IPv6 = &distro.IPv6{}
	return s
}

// withIPv6 gives the NIC addresses that no node should take, and then these, or else one from SLAAC.
func (g *guest) withIPv6(addresses ...string) *guest {
	if addresses == nil {
		addresses = []string{"2001:db8:1::77/64 scope global dynamic mngtmpaddr"}
	}
	text := ""
	for _, address := range append([]string{
		"2001:db8:1::10/128 scope global", "2001:db8:1::bad/64 scope global temporary dynamic", "2001:db8:1::bad/64 scope global tentative",
	}, addresses...) {
		text += "2: eth0    inet6 " + address + " \\       valid_lft 100sec preferred_lft 100sec\n"
	}
	g.write("proc/sys/net/ipv6/.keep", "")
	g.write("addresses-6", text)
	return g
}

func TestADualStackKubeadmNodeHasBothFamiliesAndKeepsItsRouterAdvertisements(t *testing.T) {
	t.Parallel()
	s := dualStack(controlPlane)
	s.ExternalCloudProvider = true
	g := firstControlPlane(t).withIPv6("2001:db8:1::77/64 scope global dynamic", "2001:db8:1::11/64 scope global")
	g.write("sys/class/net/eth1/device", "")
	g.write("sys/class/net/eth1/address", "")
	for link, value := range map[string]string{"eth0": "1", "eth1": "0", "br0": "1"} {
		g.write("proc/sys/net/ipv6/conf/"+link+"/accept_ra", value+"\n")
	}
	g.boot(s) // The real kubeadm has validated the configuration.
	wantAll(t, g.read("var/lib/pve-k8s/init.yaml"), "value: '192.0.2.11,2001:db8:1::11'", "advertiseAddress: '192.0.2.11'",
		"podSubnet: 10.244.0.0/16,fd00:10:244::/48", "serviceSubnet: 10.96.0.0/12,fd00:10:96::/112")
	wantAll(t, g.read("etc/sysctl.d/99-zz-pve-k8s.conf"), "ip_forward = 1\n-net/ipv6/conf/eth0/accept_ra = 2\nnet.ipv6.conf.all.forwarding = 1\n")
}

func TestKubeadmTakesTheWidestAndTheNarrowestIPv6Ranges(t *testing.T) {
	t.Parallel()
	for _, ranges := range []distro.IPv6{{PodCIDR: "2001:db8:2::/48", ServiceCIDR: "fd01::/108"}, {PodCIDR: "FD02:0::/64", ServiceCIDR: "fd01::/124"}} {
		s := controlPlane
		s.IPv6 = &ranges
		firstControlPlane(t).withIPv6().boot(s)
	}
}

func TestADualStackNodeFailsWithoutAnIPv6Address(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t).bootFails(dualStack(worker), "IPv6 turned off")
	g.withIPv6([]string{}...).bootFails(dualStack(worker), "has no IPv6 address")
}

func TestANodeFollowsANewIPv6Prefix(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t).withDHCP().withIPv6().boot(dualStack(worker))
	g.write(kubeletFlags, "--node-ip=192.0.2.77,2001:db8:1::77 --v=2\n")
	for _, addresses := range [][]string{{}, {"fd20::77/64 scope global dynamic", "2001:db8:1::77/64 scope global dynamic"}} {
		expect.Equal(t, "the changes while no address has replaced the first", g.withIPv6(addresses...).follow(), "")
	}
	g.withIPv6("2001:db8:1::77/64 scope global deprecated dynamic", "2001:db8:2::77/128 scope global dynamic")
	wantAll(t, g.follow(), "restart --no-block kubelet")
	expect.Equal(t, "the kubelet's flags", g.read(kubeletFlags), "--node-ip=192.0.2.77,2001:db8:2::77 --v=2\n")
	expect.Equal(t, "the changes of the next look", g.follow(), "")
}

func TestADualStackK3sServerMasqueradesAndSharesItsRanges(t *testing.T) {
	t.Parallel()
	s := dualStack(specOf("k3s", distro.ControlPlane))
	wantAll(t, k3sGuest(t).withIPv6().boot(s).read(dropIns+"50-pve-k8s-node.yaml"), "node-ip: '192.0.2.11,2001:db8:1::77'",
		"cluster-cidr: 10.244.0.0/16,fd00:10:244::/48", "service-cidr: 10.96.0.0/12,fd00:10:96::/112", "flannel-ipv6-masq: true")
	settings := render(t, s).CriticalSettings
	expect.Same(t, "the critical settings", []string{settings["cluster-cidr"], settings["cluster-dns"], settings["flannel-ipv6-masq"]},
		"10.244.0.0/16,fd00:10:244::/48", "10.96.0.10,fd00:10:96::a", "true")

	agent := k3sGuest(t).withIPv6().boot(dualStack(specOf("k3s", distro.Worker))).read(dropIns + "50-pve-k8s-node.yaml")
	wantAll(t, agent, "node-ip: '192.0.2.11,2001:db8:1::77'")
	wantNone(t, agent, "cidr", "masq")
}
