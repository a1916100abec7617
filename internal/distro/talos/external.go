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
