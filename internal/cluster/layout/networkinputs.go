package layout

import "terraform-provider-pve/internal/base/input"

// Network is the input network.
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
}

// SDN is network.sdn.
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

// External is network.external.
type External struct {
	Bridge      Text                `hcl:"bridge,required"`
	VLAN        Number              `hcl:"vlan" aka:"tag"`
	CIDR        Text                `hcl:"cidr,required" aka:"subnet"`
	Gateway     Text                `hcl:"gateway,required" aka:"gw"`
	AnchorCIDR  Text                `hcl:"anchor_cidr"`
	APIVIP      Text                `hcl:"api_vip" aka:"vip"`
	IngressPool input.Value[[]Text] `hcl:"ingress_pool"`
}

// Firewall is the input firewall.
type Firewall struct {
	ClusterCIDRs Names                                `hcl:"cluster_cidrs"`
	NATCIDRs     Texts                                `hcl:"nat_cidrs"`
	Presets      input.Value[map[string]Texts]        `hcl:"presets" aka:"kubernetes_api talos_api etcd http https"`
	Rules        input.Value[map[string]FirewallRule] `hcl:"rules"`
}

// FirewallRule is an entry of firewall.rules.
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
