package routing_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/need"
)

const api, web = vip + ":6443", ingress + ":80"

// site is a client behind a router that drops forged sources, a node with two NICs and a pod, a
// peer on the node's first network, and a neighbour on its second.
type site struct {
	client, router, node, pod, peer, neighbour *host
	apiSeen, webSeen                           *atomic.Int32
}

func newSite(t *testing.T) *site {
	t.Helper()
	_, hasIP := need.System(t, "ip")
	_, hasNFT := need.System(t, "nft")
	if !hasIP || !hasNFT || !need.Root(t) {
		return nil
	}
	s := &site{client: newHost(t), router: newHost(t), node: newHost(t), pod: newHost(t), peer: newHost(t), neighbour: newHost(t)}
	s.router.sh(`cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 1 >conf/all/rp_filter; echo 0 >conf/default/rp_filter`)
	for name, address := range map[string]string{"lan": "10.1.0.1", "ext": gateway, "wan": "10.3.0.1"} {
		s.router.sh(fmt.Sprintf("ip link add name %s up type bridge; ip address add %s/24 dev %[1]s", name, address))
	}
	for i, c := range []struct {
		host                      *host
		nic, bridge, address, via string
	}{
		{s.client, "eth0", "wan", "10.3.0.2/24", "10.3.0.1"},
		{s.peer, "eth0", "lan", "10.1.0.12/24", "10.1.0.1"},
		{s.neighbour, "eth0", "ext", "10.2.0.2/24", gateway},
		{s.node, "eth0", "lan", "10.1.0.11/24", "10.1.0.1"},
		{s.node, "eth1", "ext", "169.254.35.255/32 scope link", ""},
	} {
		s.router.sh(fmt.Sprintf("ip link add name port%d up master %s type veth peer name %s address 02:00:00:00:00:0%[1]d netns %[4]d", i, c.bridge, c.nic, c.host.thread))
		c.host.sh(fmt.Sprintf("ip link set %s up; ip address add %s dev %[1]s", c.nic, c.address))
		if c.via != "" {
			c.host.sh("ip route add default via " + c.via)
		}
	}
	// What kube-vip, the CNI and kube-proxy do.
	s.node.sh(fmt.Sprintf(`cd /proc/sys/net/ipv4; echo 1 >ip_forward; for f in conf/*/rp_filter; do echo 0 >$f; done
		ip address add %s/32 dev eth1
		ip link add name cni0 up type veth peer name eth0 netns %d; ip address add 10.244.0.1/24 dev cni0
		nft 'table ip proxy { chain services { type nat hook prerouting priority -100; ip daddr %s dnat to 10.244.0.2; }; }'`, vip, s.pod.thread, ingress))
	s.pod.sh("ip link set eth0 up; ip address add 10.244.0.2/24 dev eth0; ip route add default via 10.244.0.1")
	// MetalLB answers ARP itself, so the node's kernel learns nothing from the question.
	for h, nic := range map[*host]string{s.router: "ext", s.neighbour: "eth0"} {
		h.sh("ip neighbour add " + ingress + " lladdr 02:00:00:00:00:04 dev " + nic)
	}
	s.apiSeen, s.webSeen = s.node.serve(api), s.pod.serve("10.244.0.2:80")
	return s
}

func (s *site) expectReplies(t *testing.T) {
	t.Helper()
	for _, c := range []struct {
		name    string
		from    *host
		address string
	}{
		// Ingress is first, while the node has yet to find the gateway.
		{"client", s.client, web}, {"neighbour", s.neighbour, web}, {"peer", s.peer, web},
		{"client", s.client, api}, {"neighbour", s.neighbour, api}, {"peer", s.peer, api}, {"pod", s.pod, api}, {"node", s.node, api},
	} {
		for _, protocol := range []string{"udp4", "tcp4"} {
			if err := c.from.ask(protocol, c.address, await.Patience); err != nil {
				t.Fatalf("the %s got no reply: %v", c.name, err)
			}
		}
	}
}

// expectLost sees the request arrive, so that it is the reply that is missing.
func (s *site) expectLost(t *testing.T, address string, seen *atomic.Int32) {
	t.Helper()
	before := seen.Load()
	eventually(t, func() bool {
		if s.client.ask("udp4", address, 500*time.Millisecond) == nil {
			t.Fatalf("%s replied", address)
		}
		return seen.Load() > before
	})
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), await.Patience)
	defer cancel()
	must(t, wait.Until(ctx, func(context.Context) (bool, error) { return done(), nil }))
}

const routingState = "ip -4 rule; ip -4 route show table 16900; nft list ruleset"

func TestRepliesAreLostWithoutTheRoutingAndArriveWithIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	if s == nil {
		return
	}
	s.expectLost(t, web, s.webSeen)
	s.expectLost(t, api, s.apiSeen)

	// The strictest that an image or a CNI sets.
	s.node.sh("cd /proc/sys/net/ipv4/conf; for f in */rp_filter all/src_valid_mark; do echo 1 >$f; done; ip neighbour flush all")
	network := parsed(t, spec())
	if out := s.node.sh(network.Script()); out != "" {
		t.Errorf("the script said: %s", out)
	}
	s.expectReplies(t)
	s.client.serve("10.3.0.2:53")
	must(t, s.node.ask("udp4", "10.3.0.2:53", await.Patience)) // Its own traffic keeps to the first NIC.

	// A second run deletes no rule, even for a moment.
	first := s.node.sh(routingState)
	out := s.node.sh(`ip() { case $* in *"rule delete"* | *"rule add"*) echo "$*" ;; esac; command ip "$@"; }` + "\n" + network.Script())
	if second := s.node.sh(routingState); first != second || strings.Contains(out, "16900") || strings.Contains(out, "16901") || strings.Contains(out, vip) {
		t.Errorf("a second run did\n%s\nand turned\n%s\ninto\n%s", out, first, second)
	}

	// The source rule serves the VIP by itself, but translated ingress needs the marks.
	s.node.sh("nft delete table ip pve_k8s_external")
	must(t, s.client.ask("tcp4", api, await.Patience))
	s.expectLost(t, web, s.webSeen)

	s.node.sh(network.WithoutVIP().Script())
	if rules := s.node.sh("ip -4 rule"); strings.Contains(rules, vip) {
		t.Errorf("a former VIP keeps its rules:\n%s", rules)
	}
	must(t, s.client.ask("tcp4", web, await.Patience))
}

func TestTheServicePutsBackWhatOthersRemove(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	if s == nil {
		return
	}
	watch := s.node.command("sleep() { command sleep 0.2; }\n"+parsed(t, spec()).Script(), "watch")
	must(t, s.node.do(watch.Start))
	t.Cleanup(func() { _ = watch.Wait() })
	eventually(t, func() bool { return strings.Contains(s.node.sh("nft list tables"), "arp pve_k8s_external") })
	whole := s.node.sh(routingState)
	s.node.sh(`ip rule delete priority 16901; ip route flush table 16900
		nft 'delete table ip pve_k8s_external; delete table arp pve_k8s_external'`)
	// The tables may be back a round before the rule and the routes, and no datagram is sent twice.
	eventually(t, func() bool { return s.node.sh(routingState) == whole })
	s.expectReplies(t)
}
