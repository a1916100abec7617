package talos

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/distro"
)

// faults gathers all that is wrong with a node, since a Talos that refuses its first
// configuration says so only on its console.
type faults []error

// require adds the fault that value "is not" what is wanted.
func (c *faults) require(ok bool, attribute, value, wanted string) {
	if !ok {
		*c = append(*c, problem.At(attribute, "Invalid Talos setting", "%q is not %s.", value, wanted))
	}
}

// Check returns all that Render would refuse, as far as the known inputs tell. The unknown ones are empty.
func Check(base string, n Node, unknown problem.Unknown) error {
	for i := range n.Networks { // Whether a gateway may be set depends on the address.
		if unknown.Has(fmt.Sprintf("networks[%d].address", i)) && isAddress(n.Networks[i].Gateway) {
			unknown = append(slices.Clip(unknown), fmt.Sprintf("networks[%d].gateway", i))
		}
	}
	config, controlPlane, err := readBase(base)
	if err == nil {
		err = errors.Join(n.checkRole(controlPlane), (&patch{base: config}).checkConflicts(n))
	}
	return unknown.DropProblems(errors.Join(n.checkSettings(), err))
}

// checkSettings finds what is wrong whatever the base and the role.
func (n Node) checkSettings() error {
	var c faults
	c.require(len(validation.IsDNS1123Label(n.Hostname)) == 0, "hostname", n.Hostname, "a name of at most 63 lower-case letters, digits and inner hyphens")
	for i, network := range n.Networks {
		network.check(&c, fmt.Sprintf("networks[%d].", i))
	}
	for i, server := range n.DNSServers {
		c.require(isAddress(server), fmt.Sprintf("dns.servers[%d]", i), server, "an IP address")
	}
	for i, domain := range n.DNSSearch {
		c.require(isName(domain), fmt.Sprintf("dns.search[%d]", i), domain, "a domain name")
	}
	for i, server := range n.NTP {
		c.require(isAddress(server) || isName(server), fmt.Sprintf("ntp[%d]", i), server, "a host name or an IP address")
	}
	c.require(n.Endpoint == "" || isHTTPS(n.Endpoint), "endpoint", n.Endpoint, "a URL such as https://192.0.2.10:6443")
	c.require(n.Issuer == "" || isHTTPS(n.Issuer), "service_account_issuer", n.Issuer, "a URL such as https://kubernetes.default.svc")
	c.require(n.PodCIDR == "" || isNetwork(n.PodCIDR), "pod_cidr", n.PodCIDR, "a network such as 10.244.0.0/16")
	c.require(n.ServiceCIDR == "" || isNetwork(n.ServiceCIDR), "service_cidr", n.ServiceCIDR, "a network such as 10.96.0.0/12")
	c.require(n.InstallDisk == "" || strings.HasPrefix(n.InstallDisk, "/dev/"), "install_disk", n.InstallDisk, "a device such as /dev/sda")
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		attribute := fmt.Sprintf("labels[%q]", key)
		c.require(kube.IsLabel(key, n.Labels[key]), attribute, key+"="+n.Labels[key], "a Kubernetes label, such as example.com/tier=fast")
	}
	for i, text := range n.Taints {
		t, attribute := distro.ParseTaint(text), fmt.Sprintf("taints[%d]", i)
		valid := kube.IsTaint(t.Key, t.Value, t.Effect)
		c.require(valid, attribute, text, "key=value:Effect, with NoSchedule, PreferNoSchedule or NoExecute")
		c.require(!valid || !slices.ContainsFunc(n.Taints[:i], func(earlier string) bool { return distro.ParseTaint(earlier).Collides(t) }),
			attribute, text, "the only taint with its key and effect, as Kubernetes needs")
	}
	c.require(!strings.ContainsAny(n.RoutingImage, " \t\n") && !strings.Contains(n.RoutingImage, "://"), "routing_image", n.RoutingImage, "an image such as "+DefaultRoutingImage)
	return errors.Join(append(c, n.checkExternal())...)
}

// registeredLabels are on every Node from its start, and Talos leaves a label that is not its own.
var registeredLabels = []string{"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/arch"}

func (n Node) checkRole(controlPlane bool) error {
	var c faults
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		attribute := fmt.Sprintf("labels[%q]", key)
		c.require(controlPlane || !slices.Contains(registeredLabels, key), attribute, key,
			"a label that Talos would change, since the kubelet sets it. Remove it")
		// One label that Kubernetes refuses would keep Talos from setting any.
		c.require(controlPlane || kube.NodeMayLabel(key), attribute, key,
			"a label that Kubernetes lets a worker give itself. Use a prefix of your own or node.kubernetes.io/, or set it with kubectl")
	}
	seen := map[string]bool{}
	for i, text := range n.Taints {
		key := distro.ParseTaint(text).Key
		c.require(!controlPlane || !seen[key], fmt.Sprintf("taints[%d]", i), text, "the only taint with its key, as Talos needs on a control plane")
		seen[key] = true
	}
	return errors.Join(c...)
}

func (n Network) check(c *faults, at string) {
	prefix, static := n.static()
	c.require(static && !prefix.Addr().IsUnspecified() || n.dhcp() || n.Address == "none", at+"address", n.Address, "an address such as 192.0.2.21/24, dhcp or none")
	c.require(n.MTU == 0 || n.MTU >= 576 && n.MTU <= 65520, at+"mtu", fmt.Sprint(n.MTU), "from 576 to 65520")
	c.require(n.Gateway == "" || static && isAddress(n.Gateway), at+"gateway", n.Gateway, "an IP address beside a static address")
	vip, _ := netip.ParseAddr(n.VIP)
	c.require(n.VIP == "" || isAddress(n.VIP) && vip != prefix.Addr(), at+"vip", n.VIP, "an IP address other than the node's own")
	for i, r := range n.Routes {
		route := fmt.Sprintf("%sroutes[%d].", at, i)
		to, _ := netip.ParsePrefix(r.To)
		c.require(isNetwork(r.To) && !to.Addr().IsUnspecified(), route+"to", r.To, "a network such as 198.51.100.0/24. For the default route, set gateway")
		c.require(r.Via == "" || isAddress(r.Via), route+"via", r.Via, "an IP address")
	}
}

func isName(text string) bool {
	return len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(text, ".")))) == 0
}

func isAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && !address.IsUnspecified()
}

func isNetwork(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix == prefix.Masked()
}

func isHTTPS(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme == "https" && u.Hostname() != ""
}
