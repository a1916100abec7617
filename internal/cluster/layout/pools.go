package layout

import (
	"maps"
	"regexp"
	"slices"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
)

// Pool has the arguments that all nodes of a pool share.
type Pool struct {
	// Template is set if the pool names an existing one.
	Template  Text                       `hcl:"template"`
	Bootstrap input.Value[NodeBootstrap] `hcl:"bootstrap"`
	Rollout   Rollout                    `hcl:"rollout"`
	Firewall  input.Value[NodeFirewall]  `hcl:"firewall"`
	DNS       input.Value[DNS]           `hcl:"dns"`
	FirstBoot FirstBoot                  `hcl:"first_boot"`
	Metadata  Metadata                   `hcl:"metadata"`
}

// Metadata is what pve_k8s_node_vm keeps on a Node through the Kubernetes API. It is unset unless the provider installs Kubernetes.
type Metadata struct {
	Labels      input.Value[map[string]Text] `hcl:"labels"`
	Taints      Texts                        `hcl:"taints"`
	Schedulable Flag                         `hcl:"schedulable"`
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
	IPv6                  input.Value[IPv6Ranges]      `hcl:"ipv6"`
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
				Firewall: b.firewall(p.role), DNS: b.seedDNS(), FirstBoot: b.firstBoot(p), Metadata: b.metadata(p),
			}
		}
	}
	return pools
}

// seedDNS leaves Talos's to its machine configuration. That can only add to the seed, so an empty list goes to both.
func (b *builder) seedDNS() input.Value[DNS] {
	if search := b.Network.DNSSearch; b.Has.Talos {
		return onlyIf(derive(search, search.Set && len(search.V) == 0), input.Of(DNS{Search: search}))
	}
	return b.DNS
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
	rollout := Rollout{given.Reboot.Or(no), given.Rebuild.Or(no), given.Upgrade, given.Replace.Or(no), given.MaxUnavailable.Or(input.Of(1))}
	// A lone control plane holds the only copy of etcd. It is upgraded in place or stays outdated, and the workers can still be rebuilt.
	if p.key == controlPlanePool && len(p.nodes) == 1 && !b.Has.Join {
		rollout.Rebuild = no
	}
	return rollout
}

// metadata is empty and not unset for a pool without any, which tells the node that its first boot had none.
func (b *builder) metadata(p inputPool) (m Metadata) {
	if !b.Has.Bootstrap {
		return m
	}
	m.Labels, m.Taints = p.Labels.Or(input.Of(map[string]Text{})), p.Taints.Or(input.Of([]string{}))
	// Volumes are placed by these, so a running Node keeps the values that their owners gave it.
	m.Labels.V = maps.Clone(m.Labels.V)
	maps.DeleteFunc(m.Labels.V, func(key string, _ Text) bool {
		return distro.IsKubeletLabel(key) || b.Has.CCM && distro.IsCCMLabel(key)
	})
	if p.key == controlPlanePool {
		m.Schedulable = b.Schedulable
	}
	return m
}

func (b *builder) firstBoot(p inputPool) FirstBoot {
	if b.Has.Bootstrap { // The rest come through the API.
		p.Labels.V = maps.Clone(p.Labels.V)
		maps.DeleteFunc(p.Labels.V, func(key string, _ Text) bool { return !kube.NodeMayLabel(key) })
	}
	boot := FirstBoot{
		Role: p.role, External: b.externalRouting(),
		Labels: onlyIf(derive(p.Labels, len(p.Labels.V) > 0), p.Labels), Taints: onlyIf(derive(p.Taints, len(p.Taints.V) > 0), p.Taints),
	}
	if b.Has.Bootstrap || b.Has.Talos {
		boot.PodCIDR, boot.ServiceCIDR, boot.ExternalCloudProvider = b.Network.PodCIDR, b.Network.ServiceCIDR, input.Of(b.Has.CCM)
	}
	if b.Has.Bootstrap {
		boot.KubernetesVersion = p.KubernetesVersion.Or(b.in.KubernetesVersion)
		boot.IPv6 = onlyIf(isSet(b.Network.IPv6), input.Of(b.Network.IPv6.V.IPv6Ranges))
	}
	if p.key == controlPlanePool {
		boot.KubeVIPImage = b.in.KubeVIPImage
		if b.Has.Bootstrap {
			boot.APIVIP, boot.Schedulable = b.Network.APIVIP, b.Schedulable
		}
	}
	return boot
}

var poolKey = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// maxNamePrefix leaves a host name's 63 characters room for the longest suffix, "-1000-donor".
const maxNamePrefix = 52

func (b *builder) checkPools() {
	b.checkControlPlanes()
	b.checkHosts("hosts", b.in.Hosts)
	for _, p := range b.inputPools {
		b.checkHosts(p.path+".hosts", p.Hosts)
		b.checkIdentities(p)
		if p.key != controlPlanePool {
			b.checkWorkerPool(p)
		}
	}
	b.checkOverrides()
}

func (b *builder) checkControlPlanes() {
	switch p := b.inputPools[0]; {
	case p.Count.Unknown || b.in.Distribution.Unknown:
	case p.Count.V < 0 || p.Count.V > p.limit:
		b.faults.Add("control_plane.count", "Set control_plane.count to a whole number up to %d. Three suit most clusters.", p.limit)
	case len(p.nodes) > 0 || b.Has.Join:
	case p.Count.V > 0:
		b.faults.Add("node_overrides", "node_overrides removes every control plane. Keep one, or destroy the cluster.")
	case !b.is(distro.Custom):
		b.faults.Add("control_plane", `The cluster needs a control plane, as in control_plane = { count = 3 }. For workers alone, set join or distribution = "custom".`)
	}
}

func (b *builder) checkWorkerPool(p inputPool) {
	switch {
	case p.Count.V < 0 || p.Count.V > p.limit:
		b.faults.Add(p.path+".count", "Set a pool's count to a whole number from 0 to %d.", p.limit)
	case b.Has.Static && !p.FirstAddress.Set && p.Count.V > addressing.BlockSize:
		b.faults.Add(p.path+".count", "An address block holds %d nodes. Put the rest in a pool with another block, or give the pool its first node's address as first_address in place of the block.", addressing.BlockSize)
	}
	if p.Image.Known() && p.Template.Known() {
		b.faults.Add(p.path, "Give a pool either image or template, not both.")
	}
	if len(p.namePrefix) > maxNamePrefix && clusterName.MatchString(b.Prefix) { // A bad name has its own fault.
		b.faults.Add(p.path, "A host name holds 63 characters, so the cluster's name and a pool's key may have %d together. Shorten the key.", maxNamePrefix-1)
	}
	path := p.path + ".kubernetes_version"
	b.checkVersion(path, p.KubernetesVersion)
	kubelet, given := version.Parse(p.KubernetesVersion.V)
	if server, known := version.Parse(b.in.KubernetesVersion.V); given && known && kubelet.Ahead(server) {
		b.faults.Add(path, "A pool's kubernetes_version is never ahead of the control planes'. To upgrade, raise the cluster's kubernetes_version first.")
	} else if given && known && kubelet.TooFarBehind(server) {
		b.faults.Add(path, "A pool's kubernetes_version may be up to three minor versions behind the control planes'. Raise it to 1.%d or later, or remove it.", server.Minor-version.MaxSkew)
	}
}

func (b *builder) checkVersion(path string, text Text) {
	if text.Known() && !all.VersionPattern.MatchString(text.V) {
		b.faults.Add(path, `%q is no version of Kubernetes 1. Give kubernetes_version all three numbers and nothing else, as in "1.34.3".`, text.V)
	}
}

func (b *builder) checkHosts(path string, hosts Names) {
	if missing := missingFrom(hosts, b.in.Hosts); len(missing) > 0 {
		b.faults.Add(path, "They must be among the cluster's hosts. Add %s to hosts, or shorten this list.", listFirst(missing))
	} else if missing := missingFrom(hosts, b.Network.SDN.V.Hosts); len(missing) > 0 {
		b.faults.Add(path, "The network does not reach %s. Take such a host out here, or add it to network.sdn.hosts.", listFirst(missing))
	}
}

func (b *builder) checkOverrides() {
	counted := map[string]bool{}
	for _, p := range b.inputPools {
		if p.Count.Unknown || p.Count.V > p.limit || b.in.WorkerPools.Unknown || !clusterName.MatchString(b.Prefix) {
			return
		}
		for index := range p.Count.V {
			counted[p.name(index)] = true
		}
	}
	ids, macs := map[int]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(b.in.NodeOverrides.V)) {
		own := b.in.NodeOverrides.V[name]
		if !counted[name] {
			b.faults.Add(input.Path("node_overrides", name), "It names no node of this cluster. The keys are whole names, as in %s. Remove the entry of a node that a lower count has dropped.", b.inputPools[0].name(0))
		}
		b.checkHosts(overridePath(name, "hosts"), own.Hosts)
		if own.VMID.Known() && !own.Removed.V {
			checkUnique(&b.faults, ids, own.VMID.V, name, "vm_id")
		}
		if mac, err := addressing.NormalizeMAC(own.MACAddress.V); err == nil && !own.Removed.V {
			checkUnique(&b.faults, macs, mac, name, "mac_address")
		}
	}
}

func checkUnique[T comparable](faults *input.Faults, holders map[T]string, value T, name, key string) {
	if other, taken := holders[value]; taken {
		faults.Add(overridePath(name, key), "%s has the same. Give each node its own.", other)
	}
	holders[value] = name
}
