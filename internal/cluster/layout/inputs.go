package layout

import "terraform-provider-pve/internal/base/input"

// Inputs are the module's variables on which its nodes may depend. docs/guides/module.md describes each.
type Inputs struct {
	Name              Text `hcl:"name"`
	NamePrefix        Text `hcl:"name_prefix"`
	Distribution      Text `hcl:"distribution"`
	KubernetesVersion Text `hcl:"kubernetes_version"`

	Image                   input.Value[Image]   `hcl:"image"`
	Template                Text                 `hcl:"template"`
	Storage                 Text                 `hcl:"storage"`
	Hosts                   Names                `hcl:"hosts"`
	Pool                    Text                 `hcl:"pool"`
	VMIDRange               input.Value[IDRange] `hcl:"vm_id_range"`
	MemoryOvercommitPercent Number               `hcl:"memory_overcommit_percent"`
	Tags                    Names                `hcl:"tags"`
	Protection              Flag                 `hcl:"protection"`
	StartOnBoot             Flag                 `hcl:"start_on_boot"`

	Username          Text  `hcl:"username"`
	SSHKeys           Texts `hcl:"ssh_keys"`
	UserData          Text  `hcl:"user_data"`
	VendorData        Text  `hcl:"vendor_data"`
	UserDataRevision  Text  `hcl:"user_data_revision"`
	ImageRepository   Text  `hcl:"image_repository"`
	PackageRepository Text  `hcl:"package_repository"`
	KubeVIPImage      Text  `hcl:"kube_vip_image"`

	Proxy      input.Value[Proxy]               `hcl:"proxy"`
	Registries input.Value[map[string]Registry] `hcl:"registries"`
	OIDC       input.Value[OIDC]                `hcl:"oidc"`

	ControlPlane  input.Value[ControlPlane]            `hcl:"control_plane"`
	WorkerPools   input.Value[map[string]WorkerPool]   `hcl:"worker_pools"`
	NodeOverrides input.Value[map[string]NodeOverride] `hcl:"node_overrides"`

	Network       input.Value[Network]        `hcl:"network"`
	ExtraNetworks input.Value[[]ExtraNetwork] `hcl:"extra_networks"`
	APIEndpoint   Text                        `hcl:"api_endpoint"`
	Firewall      input.Value[Firewall]       `hcl:"firewall"`

	Rollout    input.Value[Rollout]    `hcl:"rollout"`
	Drain      input.Value[Drain]      `hcl:"drain"`
	Timeouts   input.Value[Timeouts]   `hcl:"timeouts"`
	Kubernetes input.Value[Kubernetes] `hcl:"kubernetes"`
	Etcd       input.Value[Etcd]       `hcl:"etcd"`
	Secrets    input.Value[Secrets]    `hcl:"secrets"`

	CCM  input.Value[CCM]  `hcl:"ccm"`
	CSI  input.Value[CSI]  `hcl:"csi"`
	Ceph input.Value[Ceph] `hcl:"ceph"`

	Join input.Value[Join] `hcl:"join"`
}

// PoolSettings are what the control planes and a pool of workers have in common.
type PoolSettings struct {
	Count Number `hcl:"count,required" aka:"size replicas nodes node_count"`
	PoolVM
	AddressBlock  Number                       `hcl:"address_block"`
	FirstAddress  Text                         `hcl:"first_address" aka:"start_ip ip_start start_address"`
	ExtraNetworks input.Value[[]ExtraNetwork]  `hcl:"extra_networks" aka:"networks extra_nics additional_networks"`
	Labels        input.Value[map[string]Text] `hcl:"labels" aka:"node_labels"`
	Taints        Texts                        `hcl:"taints" aka:"node_taints" example:"gpu=true:NoSchedule"`
	UserData      Text                         `hcl:"user_data" aka:"cloud_init"`
	KubeadmConfig Text                         `hcl:"kubeadm_config"`
	K3sConfig     Text                         `hcl:"k3s_config"`
}

// Configs holds the pool's configuration for each distribution, by its distro.Facts.ConfigAttribute.
func (p PoolSettings) Configs() map[string]Text {
	return map[string]Text{"kubeadm_config": p.KubeadmConfig, "k3s_config": p.K3sConfig}
}

type ControlPlane struct {
	PoolSettings
	Schedulable Flag `hcl:"schedulable"`
	HA          Flag `hcl:"ha" aka:"high_availability"`
}

type WorkerPool struct {
	PoolSettings
	KubernetesVersion Text                     `hcl:"kubernetes_version" aka:"version"`
	Template          Text                     `hcl:"template"`
	Image             input.Value[ImageSource] `hcl:"image"`
	WorkerVM
}

type NodeOverride struct {
	Removed Flag `hcl:"removed"`
	NodeVM
	Address       Text   `hcl:"address" aka:"ip ip_address ipv4_address"`
	MACAddress    Text   `hcl:"mac_address" aka:"macaddr"`
	VMID          Number `hcl:"vm_id" aka:"id"`
	AnchorAddress Text   `hcl:"anchor_address"`
}

// Join is what the layout uses of another call's join output.
type Join struct {
	Name              Text                           `hcl:"name"`
	NamePrefix        Text                           `hcl:"name_prefix"`
	Distribution      Text                           `hcl:"distribution"`
	KubernetesVersion Text                           `hcl:"kubernetes_version"`
	APIEndpoint       Text                           `hcl:"api_endpoint"`
	APIVIP            Text                           `hcl:"api_vip"`
	PodCIDR           Text                           `hcl:"pod_cidr"`
	ServiceCIDR       Text                           `hcl:"service_cidr"`
	IPv6              input.Value[IPv6Ranges]        `hcl:"ipv6"`
	CCM               Flag                           `hcl:"ccm"`
	Addresses         Names                          `hcl:"addresses"`
	ClusterCIDRs      Names                          `hcl:"cluster_cidrs"`
	Region            Text                           `hcl:"region"`
	Anchors           input.Value[map[string]string] `hcl:"anchors"`
}

type Network struct {
	Bridge      Text                  `hcl:"bridge"`
	VLAN        Number                `hcl:"vlan" aka:"tag"`
	MTU         Number                `hcl:"mtu"`
	Addressing  Text                  `hcl:"addressing" aka:"mode dhcp"`
	CIDR        Text                  `hcl:"cidr" aka:"subnet"`
	Gateway     Text                  `hcl:"gateway" aka:"gw"`
	DNS         Texts                 `hcl:"dns" aka:"dns_server dns_servers nameserver nameservers"`
	DNSSearch   Texts                 `hcl:"dns_search" aka:"domain search searchdomain search_domains"`
	NTP         Texts                 `hcl:"ntp"`
	APIVIP      Text                  `hcl:"api_vip" aka:"vip"`
	PodCIDR     Text                  `hcl:"pod_cidr" aka:"cluster_cidr"`
	ServiceCIDR Text                  `hcl:"service_cidr"`
	IngressPool input.Value[[]Text]   `hcl:"ingress_pool"`
	DHCPRange   Text                  `hcl:"dhcp_range"`
	SDN         input.Value[SDN]      `hcl:"sdn"`
	External    input.Value[External] `hcl:"external"`
	IPv6        input.Value[IPv6]     `hcl:"ipv6" aka:"dual_stack ip6"`
}

type SDN struct {
	Name            Text   `hcl:"name,required"`
	CIDR            Text   `hcl:"cidr,required" aka:"subnet"`
	Controller      Text   `hcl:"controller"`
	ASN             Number `hcl:"asn"`
	VRFTag          Number `hcl:"vrf_tag"`
	Tag             Number `hcl:"tag" aka:"vni"`
	Hosts           Names  `hcl:"hosts" aka:"nodes"`
	ExitHosts       Names  `hcl:"exit_hosts" aka:"exitnodes"`
	PrimaryExitHost Text   `hcl:"primary_exit_host"`
	MTU             Number `hcl:"mtu"`
	SNAT            Flag   `hcl:"snat"`
}

type External struct {
	Bridge      Text                `hcl:"bridge,required"`
	VLAN        Number              `hcl:"vlan" aka:"tag"`
	CIDR        Text                `hcl:"cidr,required" aka:"subnet"`
	Gateway     Text                `hcl:"gateway,required" aka:"gw"`
	AnchorCIDR  Text                `hcl:"anchor_cidr"`
	APIVIP      Text                `hcl:"api_vip" aka:"vip"`
	IngressPool input.Value[[]Text] `hcl:"ingress_pool"`
}

type Firewall struct {
	ClusterCIDRs Names                                `hcl:"cluster_cidrs"`
	NATCIDRs     Texts                                `hcl:"nat_cidrs"`
	Presets      input.Value[map[string]Texts]        `hcl:"presets" aka:"kubernetes_api talos_api etcd http https"`
	Rules        input.Value[map[string]FirewallRule] `hcl:"rules"`
}

type FirewallRule struct {
	NodeRule
	Roles Names `hcl:"roles"`
}

// NodeRule is a rule as a node takes it.
type NodeRule struct {
	Protocol Text  `hcl:"protocol" aka:"proto"`
	Port     Text  `hcl:"port,required" aka:"dport"`
	Sources  Texts `hcl:"sources" aka:"from cidrs cidr_blocks"`
}
