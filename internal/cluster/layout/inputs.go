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

	Username          Text  `hcl:"username"`
	SSHKeys           Texts `hcl:"ssh_keys"`
	UserData          Text  `hcl:"user_data"`
	VendorData        Text  `hcl:"vendor_data"`
	UserDataRevision  Text  `hcl:"user_data_revision"`
	ImageRepository   Text  `hcl:"image_repository"`
	PackageRepository Text  `hcl:"package_repository"`
	KubeVIPImage      Text  `hcl:"kube_vip_image"`

	ControlPlane  input.Value[ControlPlane]            `hcl:"control_plane"`
	WorkerPools   input.Value[map[string]WorkerPool]   `hcl:"worker_pools"`
	NodeOverrides input.Value[map[string]NodeOverride] `hcl:"node_overrides"`

	Network     input.Value[Network]  `hcl:"network"`
	APIEndpoint Text                  `hcl:"api_endpoint"`
	Firewall    input.Value[Firewall] `hcl:"firewall"`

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
	Labels        input.Value[map[string]Text] `hcl:"labels" aka:"node_labels"`
	Taints        Texts                        `hcl:"taints" aka:"node_taints"`
	UserData      Text                         `hcl:"user_data" aka:"cloud_init"`
	KubeadmConfig Text                         `hcl:"kubeadm_config"`
	K3sConfig     Text                         `hcl:"k3s_config"`
}

// Configs holds the pool's configuration for each distribution, by its distro.Facts.ConfigAttribute.
func (p PoolSettings) Configs() map[string]Text {
	return map[string]Text{"kubeadm_config": p.KubeadmConfig, "k3s_config": p.K3sConfig}
}

// ControlPlane is the input control_plane.
type ControlPlane struct {
	PoolSettings
	Schedulable Flag `hcl:"schedulable"`
	HA          Flag `hcl:"ha" aka:"high_availability"`
}

// WorkerPool is an entry of worker_pools.
type WorkerPool struct {
	PoolSettings
	KubernetesVersion Text                     `hcl:"kubernetes_version" aka:"version"`
	Template          Text                     `hcl:"template"`
	Image             input.Value[ImageSource] `hcl:"image"`
	WorkerVM
}

// NodeOverride is an entry of node_overrides.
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
	CCM               Flag                           `hcl:"ccm"`
	Addresses         Names                          `hcl:"addresses"`
	ClusterCIDRs      Names                          `hcl:"cluster_cidrs"`
	Region            Text                           `hcl:"region"`
	Anchors           input.Value[map[string]string] `hcl:"anchors"`
}
