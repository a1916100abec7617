package layout

import (
	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/talos"
)

const (
	controlPlaneRole = "control-plane"
	workerRole       = "worker"
	// controlPlanePool is the control planes' key among the pools.
	controlPlanePool = ""
)

// Layout is all that follows from the inputs. The module only wires it to resources.
type Layout struct {
	Prefix string `hcl:"prefix"`
	Has    Parts  `hcl:"has"`

	// Pools always has the control planes, as the pool "".
	Pools map[string]Pool `hcl:"pools"`
	Nodes map[string]Node `hcl:"nodes"`
	// Addresses are the static ones, without a prefix length.
	Addresses   map[string]Text `hcl:"addresses"`
	Hosts       Names           `hcl:"hosts"`
	Schedulable Flag            `hcl:"schedulable"`
	Rollout     Rollout         `hcl:"rollout"`
	// HA is unset where the hosts decide. HAHosts are those that the control planes may use.
	HA      Flag  `hcl:"ha"`
	HAHosts Names `hcl:"ha_hosts"`

	// Network is the input, with its defaults.
	Network     Network `hcl:"network"`
	Gateway     Text    `hcl:"gateway"`
	APIVIP      Text    `hcl:"api_vip"`
	APIEndpoint Text    `hcl:"api_endpoint"`
	IngressPool []Text  `hcl:"ingress_pool"`

	// Firewalls has each role's, or nothing. NodeCIDRs are the networks of the nodes of every region.
	Firewalls map[string]NodeFirewall `hcl:"firewalls"`
	NodeCIDRs Names                   `hcl:"node_cidrs"`
}

// Parts tells which resources there are.
type Parts struct {
	OwnPool  bool `hcl:"own_pool"`
	Template bool `hcl:"template"`
	// PoolTemplates are the keys of the pools with an image of their own.
	PoolTemplates input.Set `hcl:"pool_templates"`
	SDN           bool      `hcl:"sdn"`
	External      bool      `hcl:"external"`
	Static        bool      `hcl:"static_addresses"`
	// Bootstrap tells that the provider installs Kubernetes itself.
	Bootstrap bool `hcl:"bootstrap"`
	Talos     bool `hcl:"talos"`
	Join      bool `hcl:"join"`
	CCM       bool `hcl:"ccm"`
	CSI       bool `hcl:"csi"`
	Ceph      bool `hcl:"ceph"`
}

// builder works a layout out, and notes the faults that it meets. A check passes while what it needs is unknown.
type builder struct {
	Layout
	in     Inputs
	faults input.Faults
	// pools has the empty ones too, control planes first.
	pools []pool
	// names are those of Nodes, in the order of their pools and numbers.
	names []string
}

// Build returns the layout, and every fault of the inputs. With faults, the layout is only as good as could be.
func Build(in Inputs) (Layout, input.Faults) {
	b := &builder{in: in}
	b.checkKnown()
	b.layParts()
	b.layNetwork()
	b.layNodes()
	b.layAddresses()
	b.layAnchors()
	b.layEndpoint()
	b.layFirewalls()
	b.checkCluster()
	b.checkPools()
	b.checkNetwork()
	b.checkAddresses()
	b.checkIngress()
	b.checkFirewall()
	b.checkJoin()
	return b.Layout, b.faults
}

// Bare has no resource at all. It stands in for a layout with faults: a destroy goes on past a failed
// condition, and must then meet no resource that refuses the same input.
func (l Layout) Bare() Layout {
	return Layout{
		Prefix: l.Prefix, Network: l.Network, Addresses: l.Addresses, APIEndpoint: l.APIEndpoint, Rollout: l.Rollout,
		Pools: map[string]Pool{controlPlanePool: new(builder).shared(pool{})}, Schedulable: input.Of(false),
	}
}

func (b *builder) layParts() {
	in, network := b.in, b.in.Network.V
	b.Prefix = in.NamePrefix.Or(in.Name).V
	b.Has = Parts{
		OwnPool: !in.Pool.Set, Template: in.Image.Set, SDN: network.SDN.Set, External: network.External.Set,
		Static:    network.SDN.Set || network.Addressing.V == "static",
		Bootstrap: all.FindInstaller(in.Distribution.V) != nil, Talos: b.is(talos.Name), Join: in.Join.Set, CSI: in.CSI.Set, Ceph: in.Ceph.Set,
		CCM: in.Join.V.CCM.Or(in.CCM.V.Enabled).Or(input.Of(!b.is(distro.Custom))).V,
	}
	b.Hosts = in.Hosts.Or(network.SDN.V.Hosts)
	b.HA, b.HAHosts = in.ControlPlane.V.HA, in.ControlPlane.V.Hosts.Or(b.Hosts)
	b.Schedulable = in.ControlPlane.V.Schedulable.Or(input.Of(false))
	off, rollout := input.Of(false), in.Rollout.V
	b.Rollout = Rollout{rollout.Reboot.Or(off), rollout.Rebuild.Or(off), rollout.Replace.Or(off), rollout.MaxUnavailable.Or(input.Of(1))}
}

func (b *builder) is(distribution string) bool { return b.in.Distribution.V == distribution }

// founds tells that this call makes the cluster, and does not only add nodes to one.
func (b *builder) founds() bool { return len(b.nodesOf(controlPlanePool)) > 0 && !b.Has.Join }
