package layout

import "terraform-provider-pve/internal/base/input"

// Pool has the arguments that all nodes of a pool share.
type Pool struct {
	// Template is set if the pool names an existing one.
	Template  Text                       `hcl:"template"`
	Bootstrap input.Value[NodeBootstrap] `hcl:"bootstrap"`
	Rollout   Rollout                    `hcl:"rollout"`
	Firewall  input.Value[NodeFirewall]  `hcl:"firewall"`
	// DNS is unset with Talos, whose machine configuration has it.
	DNS       input.Value[DNS] `hcl:"dns"`
	FirstBoot FirstBoot        `hcl:"first_boot"`
}

// NodeBootstrap is the attribute bootstrap of pve_k8s_node_vm.
type NodeBootstrap struct {
	Distribution          Text  `hcl:"distribution"`
	KubernetesVersion     Text  `hcl:"kubernetes_version"`
	JoinOnly              Flag  `hcl:"join_only"`
	IgnorePreflightErrors Texts `hcl:"ignore_preflight_errors"`
}

// FirstBoot has arguments of pve_k8s_bootstrap. Those that the distribution or the role has no use for are unset.
type FirstBoot struct {
	Role                  string                       `hcl:"role"`
	KubernetesVersion     Text                         `hcl:"kubernetes_version"`
	PodCIDR               Text                         `hcl:"pod_cidr"`
	ServiceCIDR           Text                         `hcl:"service_cidr"`
	ExternalCloudProvider Flag                         `hcl:"external_cloud_provider"`
	Labels                input.Value[map[string]Text] `hcl:"labels"`
	Taints                Texts                        `hcl:"taints"`
	External              input.Value[ExternalRouting] `hcl:"external"`
	APIVIP                Text                         `hcl:"api_vip"`
	Schedulable           Flag                         `hcl:"schedulable"`
	KubeVIPImage          Text                         `hcl:"kube_vip_image"`
}

func (b *builder) pools() map[string]Pool {
	pools := map[string]Pool{}
	for _, p := range b.inputPools {
		if len(p.nodes) > 0 {
			pools[p.key] = Pool{
				Template: p.Template, Bootstrap: onlyIf(input.Of(b.Has.Bootstrap), input.Of(b.bootstrap(p))), Rollout: b.rollout(p),
				Firewall: b.firewall(p.role()), DNS: onlyIf(input.Of(!b.Has.Talos), b.DNS), FirstBoot: b.firstBoot(p),
			}
		}
	}
	return pools
}

func (b *builder) bootstrap(p inputPool) NodeBootstrap {
	bootstrap := NodeBootstrap{Distribution: b.in.Distribution, KubernetesVersion: p.KubernetesVersion.Or(b.in.KubernetesVersion)}
	if p.key == controlPlanePool {
		config := summarize(b.in.Distribution, b.configOf(p))
		ignored := distinct(config.V.IgnoredPreflightErrors)
		bootstrap.JoinOnly, bootstrap.IgnorePreflightErrors = input.Of(b.Has.Join), onlyIf(derive(config, len(ignored) > 0), input.Of(ignored))
	}
	return bootstrap
}

func (b *builder) rollout(p inputPool) Rollout {
	given := b.in.Rollout.V
	rollout := Rollout{given.Reboot.Or(no), given.Rebuild.Or(no), given.Replace.Or(no), given.MaxUnavailable.Or(input.Of(1))}
	// A lone control plane holds the only copy of etcd. It stays outdated, and the workers can still be rebuilt.
	if p.key == controlPlanePool && len(p.nodes) == 1 && !b.Has.Join {
		rollout.Rebuild = no
	}
	return rollout
}

func (b *builder) firstBoot(p inputPool) FirstBoot {
	boot := FirstBoot{
		Role: p.role(), External: b.externalRouting(),
		Labels: onlyIf(derive(p.Labels, len(p.Labels.V) > 0), p.Labels), Taints: onlyIf(derive(p.Taints, len(p.Taints.V) > 0), p.Taints),
	}
	if b.Has.Bootstrap || b.Has.Talos {
		boot.PodCIDR, boot.ServiceCIDR, boot.ExternalCloudProvider = b.Network.PodCIDR, b.Network.ServiceCIDR, input.Of(b.Has.CCM)
	}
	if b.Has.Bootstrap {
		boot.KubernetesVersion = p.KubernetesVersion.Or(b.in.KubernetesVersion)
	}
	if p.key == controlPlanePool {
		boot.KubeVIPImage = b.in.KubeVIPImage
		if b.Has.Bootstrap {
			boot.APIVIP, boot.Schedulable = b.Network.APIVIP, b.Schedulable
		}
	}
	return boot
}

// Template has the arguments of pve_k8s_template that are not simply an input's.
type Template struct {
	Name    string `hcl:"name"`
	Storage Text   `hcl:"storage"`
	Hosts   Names  `hcl:"hosts"`
	// Gateway and DNS are for the one boot of image.prepare.
	Gateway Text  `hcl:"gateway"`
	DNS     Texts `hcl:"dns"`
}

func (b *builder) templates() map[string]Template {
	templates := map[string]Template{}
	if prepare := b.in.Image.V.Prepare.V; b.in.Image.Set {
		if b.Has.SDN { // No DHCP server tells the boot of a gateway or a name server there.
			prepare.Gateway, prepare.DNS = prepare.Gateway.Or(b.Gateway), prepare.DNS.Or(b.Network.DNS)
		}
		templates[""] = Template{b.Prefix + "-template", b.in.Storage, b.hosts(), prepare.Gateway, prepare.DNS}
	}
	for _, p := range b.inputPools {
		if p.Image.Set {
			templates[p.key] = Template{Name: p.namePrefix + "-template", Storage: p.vm.Storage, Hosts: p.vm.Hosts}
		}
	}
	return templates
}
