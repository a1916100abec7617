package layout

import (
	"regexp"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
)

// TalosInputs are the variables of modules/talos that have optional keys.
type TalosInputs struct {
	Gate  input.Value[TalosGate]             `hcl:"gate"`
	Reach input.Value[map[string]TalosReach] `hcl:"reach"`
}

// TalosGate is the input gate of modules/talos.
type TalosGate struct {
	Enabled        Flag   `hcl:"enabled"`
	SteadySeconds  Number `hcl:"steady_seconds"`
	TimeoutSeconds Number `hcl:"timeout_seconds"`
}

// TalosReach is an entry of the input reach of modules/talos.
type TalosReach struct {
	Talos      Text `hcl:"talos"`
	Kubernetes Text `hcl:"kubernetes"`
}

// TalosLink is a NIC as pve_talos_config takes it.
type TalosLink struct {
	Address Text   `hcl:"address"`
	Gateway Text   `hcl:"gateway"`
	MTU     Number `hcl:"mtu"`
	VIP     Text   `hcl:"vip"`
}

// moveAddressesToTalos leaves the nodes' static addresses to their machine configurations alone. Those from Proxmox would stay beside patched ones.
func (b *builder) moveAddressesToTalos() {
	for name, node := range b.Nodes {
		for i := range node.Networks {
			nic := &node.Networks[i]
			node.TalosLinks = append(node.TalosLinks, TalosLink{Address: nic.Address, Gateway: nic.Gateway, MTU: nic.MTU})
			if nic.Gateway, nic.DefaultRoute = (Text{}), (Flag{}); nic.Address.V != addressing.DHCP {
				nic.Address = input.Of("none")
			}
		}
		node.TalosLinks[0].VIP, node.GuestAddress = b.Network.APIVIP, b.Addresses[name]
		b.Nodes[name] = node
	}
}

var endsInPort = regexp.MustCompile(`:\d+$`)

// talosEndpoint writes the API's address as the URL that Talos wants.
func talosEndpoint(endpoint Text) Text {
	host := strings.TrimSuffix(strings.TrimPrefix(endpoint.V, "https://"), "/")
	if !endsInPort.MatchString(host) {
		host += ":6443"
	}
	return derive(endpoint, "https://"+host)
}

func (b *builder) checkTalos() {
	in := b.in
	given := map[string]bool{
		"username": in.Username.Known(), "ssh_keys": in.SSHKeys.Known(), "user_data": in.UserData.Known(), "image.prepare": in.Image.V.Prepare.Known(),
		"image_repository": in.ImageRepository.Known(), "package_repository": in.PackageRepository.Known(),
		"kube_vip_image": in.KubeVIPImage.Known(), "kubernetes_version": in.KubernetesVersion.Known(),
	}
	for _, p := range b.inputPools {
		given[p.path+".user_data"], given[p.path+".kubernetes_version"] = p.UserData.Known(), p.KubernetesVersion.Known()
		for name, disk := range p.DataDisks.V {
			given[input.Path(p.path+".data_disks", name)+".mount_path"] = disk.MountPath.Known()
		}
		for attribute, config := range p.Configs() {
			given[p.path+"."+attribute] = config.Known()
		}
	}
	b.refuseEach("", given, "Talos has no use for it. Remove it: Talos's version and its other settings belong in the machine configurations.")
	b.refuseEach("", map[string]bool{"proxy": in.Proxy.Known(), "registries": in.Registries.Known(), "oidc": in.OIDC.Known(), "network.ipv6": in.Network.V.IPv6.Known()},
		"The module does not set this up for Talos. Remove it, and put the setting in the machine configurations.")
	if in.Rollout.V.Rebuild.V && b.Access.OwnKubeconfig == no {
		b.faults.Add("rollout.rebuild", "A Talos VM cannot drain its node or leave etcd for a rebuild without a kubeconfig of its own. "+
			"Remove rollout.rebuild and upgrade with talosctl, or save the kubeconfig and set kubernetes.config_path.")
	}
}
