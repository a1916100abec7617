package talos

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/routing"
)

// fallbackMetric is above the 1024 that Talos gives a default route.
const fallbackMetric = 4096

type address struct {
	Address string `yaml:"address"`
}

type route struct {
	Destination string `yaml:"destination,omitempty"` // empty for the default route
	Gateway     string `yaml:"gateway,omitempty"`
	Metric      int    `yaml:"metric,omitempty"`
}

func (p *patch) setHost(n Node) {
	hostname, resolver := documentID{kind: "HostnameConfig"}, documentID{kind: "ResolverConfig"}
	set(p, location{hostname, "auto"}, "off") // Talos generates `stable`, which rules out a name.
	set(p, location{hostname, "hostname"}, n.Hostname)
	for _, server := range n.DNSServers {
		set(p, location{resolver, "nameservers"}, []address{{server}})
	}
	set(p, location{resolver, "searchDomains.domains"}, n.DNSSearch)
	set(p, location{documentID{kind: "TimeSyncConfig"}, "ntp.servers"}, n.NTP)
}

// setLinks gives the default route to the first NIC with a gateway, or else to the first with DHCP.
func (p *patch) setLinks(n Node, controlPlane bool) {
	preferred := n.defaultRouteNIC()
	for i, network := range n.Networks {
		name, metric := fmt.Sprintf("eth%d", i), fallbackMetric+i
		if i == preferred {
			metric = 0
		}
		link := documentID{"LinkConfig", name}
		set(p, location{link, "up"}, true)
		set(p, location{link, "mtu"}, network.MTU)
		if prefix, ok := network.static(); ok {
			set(p, location{link, "addresses"}, []address{{prefix.String()}})
		}
		if network.Gateway != "" {
			set(p, location{link, "routes"}, []route{{Gateway: network.Gateway, Metric: metric}})
		}
		for _, r := range network.Routes {
			set(p, location{link, "routes"}, []route{{Destination: r.To, Gateway: r.Via}})
		}
		if network.dhcp() { // Any LinkConfig turns Talos's own DHCP off.
			lease := documentID{"DHCPv4Config", name}
			set(p, location{lease, "ignoreHostname"}, true)
			set(p, location{lease, "routeMetric"}, metric)
		}
		if network.VIP != "" && controlPlane {
			set(p, location{documentID{"Layer2VIPConfig", network.VIP}, "link"}, name)
		}
	}
}

func (n Node) defaultRouteNIC() int {
	first := -1
	for i, network := range n.Networks {
		if network.Gateway != "" {
			return i
		}
		if network.dhcp() && first < 0 {
			first = i
		}
	}
	return first
}

// staticAddressCIDR is the first NIC's static address alone, as a CIDR, or "".
func (n Node) staticAddressCIDR() string {
	if len(n.Networks) > 0 {
		if prefix, ok := n.Networks[0].static(); ok {
			return netip.PrefixFrom(prefix.Addr(), prefix.Addr().BitLen()).String()
		}
	}
	return ""
}

func (n Network) dhcp() bool { return n.Address == "" || n.Address == "dhcp" }

func (n Network) static() (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(n.Address)
	return prefix, err == nil
}

// DefaultRoutingImage is used for its sh, ip and nft. Flannel itself is not run.
const DefaultRoutingImage = "ghcr.io/flannel-io/flannel:v0.27.4"

func (n Node) checkExternal() error {
	if n.External == nil {
		return nil
	}
	network, err := routing.Parse(*n.External)
	if err != nil {
		return err
	}
	if len(n.Networks) < 2 || !n.Networks[1].isAnchor() {
		return problem.At("networks", "The external network lacks its NIC",
			"With external, the second of networks takes its address from anchor_address, and has no gateway.")
	}
	errs := []error{network.CheckNoOverlap("pod_cidr", n.PodCIDR), network.CheckNoOverlap("service_cidr", n.ServiceCIDR), network.CheckNoOverlap("networks[0].address", n.Networks[0].Address)}
	for i, nic := range n.Networks {
		at := fmt.Sprintf("networks[%d].vip", i)
		if vip, _ := netip.ParseAddr(nic.VIP); network.Subnet.Contains(vip) {
			errs = append(errs, problem.At(at, "The API address is on the external network", "Move it to external.api_vip, which routes it too."))
		} else if nic.VIP != "" && network.VIP.IsValid() {
			errs = append(errs, problem.At("external.api_vip", "The API address is set on two networks", "Keep either %s or external.api_vip.", at))
		}
	}
	return errors.Join(errs...)
}

func (n Network) isAnchor() bool {
	prefix, _ := n.static()
	return addressing.LinkLocal.Contains(prefix.Addr()) && n.Gateway == ""
}

type staticPod struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name      string `yaml:"name"`
		Namespace string `yaml:"namespace"`
	} `yaml:"metadata"`
	Spec struct {
		HostNetwork bool        `yaml:"hostNetwork"`
		Priority    string      `yaml:"priorityClassName"`
		Containers  []container `yaml:"containers"`
	} `yaml:"spec"`
}

type container struct {
	Name     string   `yaml:"name"`
	Image    string   `yaml:"image"`
	Command  []string `yaml:"command"`
	Security struct {
		Privileged bool `yaml:"privileged"`
	} `yaml:"securityContext"`
}

// setExternalRouting runs the routing in a static pod, which needs no API server: a machine configuration
// cannot mark connections, and in Talos 1.12 has no routing rules.
func (p *patch) setExternalRouting(n Node, controlPlane bool) {
	if n.External == nil {
		return
	}
	network, err := routing.Parse(*n.External)
	p.err = errors.Join(p.err, err)
	if !controlPlane {
		network = network.WithoutVIP()
	}
	if network.VIP.IsValid() {
		set(p, location{documentID{"Layer2VIPConfig", network.VIP.String()}, "link"}, routing.Interface)
	}
	router := container{Name: "routing", Image: cmp.Or(n.RoutingImage, DefaultRoutingImage), Command: []string{"/bin/sh", "-c", network.Script(), "routing", "watch"}}
	router.Security.Privileged = true // /proc/sys is otherwise read-only.
	pod := staticPod{APIVersion: "v1", Kind: "Pod"}
	pod.Metadata.Name, pod.Metadata.Namespace = "pve-k8s-external", "kube-system"
	pod.Spec.HostNetwork, pod.Spec.Priority, pod.Spec.Containers = true, "system-node-critical", []container{router}
	set(p, location{mainDocument, "machine.pods"}, []staticPod{pod})
}
