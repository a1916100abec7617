package node_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const (
	templateKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f template"
	ownKey       = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGm4dL0Yt7xjZ0l5vV0mXk9nQ2pR8sT1uW3yA6bC9dEf own"
	templateHash = "$5$salt$hash"
)

// withSettings adds to the config of every template.
func withSettings(config map[string]string) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		for _, vm := range w.VMs {
			maps.Copy(vm.Config, config)
		}
	})
}

var withLogin = withSettings(map[string]string{
	"ciuser": "tpl", "cipassword": templateHash, "sshkeys": strings.ReplaceAll(url.QueryEscape(templateKey), "+", "%20"),
})

func revision(text string) edit { return func(n *spec.Node) { n.CloudInit.Revision = text } }
func keys(list []string) edit   { return func(n *spec.Node) { n.CloudInit.SSHKeys = list } }
func dns(d spec.DNS) edit       { return func(n *spec.Node) { n.DNS = &d } }

func mounted(path string) edit {
	return func(n *spec.Node) { n.DataDisks = map[string]spec.DataDisk{"data": {SizeMiB: 1024, MountPath: path}} }
}

func simulated(sim *testenv.Sim, name string) (keys []string, mounts, network string) {
	guest, _ := sim.Guest(sim.API.VMNamed(name).ID)
	return guest.System.Keys, fmt.Sprint(guest.MountPaths()), string(guest.NetworkConfig)
}

var base64Part = regexp.MustCompile(`base64\n\n([^-]*)`)

func decodedParts(message string) string {
	return base64Part.ReplaceAllStringFunc(message, func(part string) string {
		text, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(part, "base64"))
		return string(text)
	})
}

func expectOutdated(t *testing.T, s *nodes.State, reason string) {
	t.Helper()
	expect.Equal(t, "why n-1 is outdated", s.Node("n-1").OutdatedReason(), reason)
}

func TestEveryDeliveryHasTheTemplatesLoginAlsoAfterARebuild(t *testing.T) {
	sim, s := start(t, withLogin, testenv.WithSSH())
	for _, version := range []string{"1", "2"} {
		both := func(n *spec.Node) { *n = with(*n, rebuilds, revision(version)) }
		all := []spec.Node{named("drive", both), named("disk", both, seeded), named("snippet", both, seeded, bySnippet), named("keyless", both, keys([]string{}))}
		s.Apply(all...)
		for _, n := range all {
			meta, user, vendor := guestOf(sim, n.Name)
			seed := meta + user + decodedParts(vendor)
			expect.Contains(t, n.Name+"'s seed", seed, "tpl", templateHash)
			expect.Equal(t, n.Name+" has the key", strings.Contains(seed, templateKey), n.Name != "keyless")
		}
	}
}

func TestKeysGoBackToTheTemplatesInPlace(t *testing.T) {
	sim, s := start(t, withLogin)
	n := single(seeded, revision("1"), rebuilds)
	for _, step := range []struct{ given, want []string }{
		{[]string{ownKey}, []string{ownKey}}, {nil, []string{templateKey}}, {[]string{}, nil}, {nil, []string{templateKey}},
	} {
		s.Apply(with(n, keys(step.given)))
		got, _, _ := simulated(sim, "n-1")
		expect.Same(t, fmt.Sprintf("the keys for %#v", step.given), got, step.want...)
		expect.Equal(t, "the last rebuild", s.Node("n-1").Record.Built, "")
		s.ExpectEmptyPlan(with(n, keys(step.given)))
	}
}

func TestAnEmptyListOfTheResolverMeansNone(t *testing.T) {
	sim, s := start(t, withSettings(map[string]string{"searchdomain": "template.test", "nameserver": "192.0.2.54"}))
	none := spec.DNS{Search: []string{}}
	s.Apply(single(static, dns(none)), named("dhcp", seeded, dns(spec.DNS{Servers: []string{}})), named("unset", seeded))
	installs := func(n *spec.Node) { n.Bootstrap = spec.Bootstrap{Distribution: "kubeadm", Version: "1.34.3"} }
	s.Plan(named("n-2", seeded, installs, dns(spec.DNS{Servers: []string{}}))).ExpectWarning("will resolve no names")
	_, _, network := simulated(sim, "n-1")
	expect.Contains(t, "no search domain", network, "192.0.2.54")
	expect.Lacks(t, "no search domain", network, "search")
	_, _, network = simulated(sim, "dhcp")
	expect.Contains(t, "no servers", network, "use-dns: false")
	expect.Lacks(t, "no servers", network, "nameservers")
	_, _, network = simulated(sim, "unset")
	expect.Contains(t, "unset", network, "192.0.2.54", "template.test")
	s.Apply(single(static))
	expectOutdated(t, s, "dns_search changed")
}

func TestATemplatesMetaAndNetworkSnippetsReachNoNode(t *testing.T) {
	sim, s := start(t, withSettings(map[string]string{"cicustom": "meta=local:snippets/meta.yaml,network=local:snippets/network.yaml"}))
	s.Apply(single(static)).ExpectWarning("meta or network snippet")
	expect.Equal(t, "cicustom", sim.API.VMNamed("n-1").Config["cicustom"], "")
}

func TestDHCPKeepsItsNameServersBesideAStaticIPv6Address(t *testing.T) {
	sim, s := start(t)
	card := spec.Network{IPv6Address: "2001:db8::21/64", IPv6Gateway: "2001:db8::1"}
	s.Apply(single(seeded, nics(card)))
	_, _, network := simulated(sim, "n-1")
	expect.Contains(t, "the network config", network, "dhcp4: true", "2001:db8::21/64", `gateway6: "2001:db8::1"`)
	expect.Lacks(t, "the network config", network, "use-dns")
	s.Plan(single(seeded, nics(card)), named("n-2", nics(spec.Network{IPv6Address: "2001:DB8:0::21/64"}))).ExpectError("2001:db8::21")
}

func TestASideNetworkComesAndGoesWithARebuild(t *testing.T) {
	sim, s := start(t)
	first := spec.Network{Bridge: "vmbr0", Address: "192.0.2.21/24", Gateway: "192.0.2.1"}
	side := spec.Network{Bridge: "vmbr0", VLAN: 30, MTU: 1400, Address: "198.51.100.21/24", IPv6Address: "2001:db8:30::21/64", NoDefaultRoute: true}
	n := single(seeded, revision("1"), nics(first))
	net1 := func() string { return sim.API.VMNamed("n-1").Config["net1"] }
	s.Apply(n)

	s.Apply(with(n, nics(first, side)))
	expectOutdated(t, s, "networks[1] changed")
	expect.Contains(t, "the waiting NIC", net1(), "link_down=1")
	s.ExpectEmptyPlan(with(n, nics(first, side)))
	s.Apply(with(n, nics(first, side), rebuilds))
	expectOutdated(t, s, "")
	expect.Lacks(t, "the NIC", net1(), "link_down")
	expect.Equal(t, "the node's addresses", s.Node("n-1").IPv4+s.Node("n-1").IPv6, "192.0.2.21")
	_, _, network := simulated(sim, "n-1")
	expect.Contains(t, "the network config", network, "198.51.100.21/24", "mtu: 1400", "optional: true")

	s.Apply(n)
	expectOutdated(t, s, "networks[1] changed")
	expect.Contains(t, "the NIC that the guest still uses", net1(), "tag=30")
	s.ExpectEmptyPlan(n)
	s.Apply(with(n, rebuilds))
	expect.Equal(t, "the NIC after the rebuild", net1(), "")

	first.IPv6Address = "2001:db8::21/64"
	s.Plan(with(n, nics(first)), named("n-2", nics(spec.Network{Bridge: "vmbr0", IPv6Address: first.IPv6Address}))).ExpectError("2001:db8::21")
	s.Apply(with(n, nics(first)))
	expectOutdated(t, s, "networks[0].ipv6_address changed")
}

func TestAPathIsMountedInPlaceUnlessItIsInUse(t *testing.T) {
	sim, s := start(t)
	n := single(revision("1"), rebuilds)
	s.Apply(n)
	s.Apply(with(n, mounted("/mnt/data/")))
	_, mounts, _ := simulated(sim, "n-1")
	expect.Equal(t, "the mounts and the last rebuild", mounts+s.Node("n-1").Record.Built, "map[data:/mnt/data]")
	s.ExpectEmptyPlan(with(n, mounted("/mnt/data")))
	s.Plan(n).ExpectError("is still mounted")
	s.Apply(with(n, mounted("")))
	s.Apply(with(n, mounted("/var/lib/containerd"))).ExpectWarning("has files in /var/lib/containerd")
	expectOutdated(t, s, `data_disks["data"].mount_path changed`)

	s.Apply(with(n, mounted("/var/lib/containerd")))
	expectOutdated(t, s, "")
	_, mounts, _ = simulated(sim, "n-1")
	expect.Equal(t, "the mounts after the rebuild", mounts, "map[data:/var/lib/containerd]")
	s.ExpectEmptyPlan(with(n, mounted("/var/lib/containerd")))

	s.Apply(with(n, mounted("/var/lib/containerd"), revision("2")))
	guest, _ := sim.Guest(sim.API.VMNamed("n-1").ID)
	expect.Contains(t, "the seed of the next rebuild", decodedParts(string(guest.UserData)+string(guest.VendorData)), "data ext4 /var/lib/containerd kept\n")
}

func TestTwoNodesCannotBootWithOneIdentity(t *testing.T) {
	_, s := start(t)
	named := func(node, host string) spec.Node {
		return named(node, userData("#cloud-config\nhostname: "+host+"\n"), revision("1"))
	}
	s.Plan(named("a", "leftover"), named("b", "Leftover.example.test")).ExpectError("the same host name", "a and b")
	s.Plan(named("a", "n-1"), single()).ExpectError("the same host name", "a and n-1")
	s.Apply(named("a", "one"), named("b", "two"))
	s.Apply(named("a", "one"), named("b", "one")) // Its revision keeps that from the guest.
	s.Plan(named("a", "one"), with(named("b", "one"), revision("2"), rebuilds)).ExpectError("the same host name")
}
