// Package layout is the model of a whole cluster. From the module's inputs it works out the arguments of the
// module's resources, and all that is wrong with those inputs. It sends no request.
package layout

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/talos"
)

// controlPlanePool is the control planes' key among the pools.
const controlPlanePool = ""

// Layout is all that follows from the inputs. The module only wires it to resources.
// It holds no text that may be a secret, since the module has to strip its sensitivity.
type Layout struct {
	Prefix string `hcl:"prefix"`
	Has    Parts  `hcl:"has"`

	// Pools are those that have nodes. The control planes are the pool "".
	Pools map[string]Pool `hcl:"pools"`
	Nodes map[string]Node `hcl:"nodes"`
	// Addresses are the static ones, without a prefix length.
	Addresses map[string]Text `hcl:"addresses"`
	// Templates are those to make, by pool. The cluster's own has the key "".
	Templates   map[string]Template `hcl:"templates"`
	Schedulable Flag                `hcl:"schedulable"`
	HA          HA                  `hcl:"ha"`
	Revision    Revision            `hcl:"revision"`
	WaitFor     Text                `hcl:"wait_for"`
	Access      Access              `hcl:"access"`
	Tokens      Tokens              `hcl:"tokens"`

	// Network is the input, with its defaults. Bridge and Gateway are also those of network.sdn.
	Network       Network          `hcl:"network"`
	Bridge        Text             `hcl:"bridge"`
	Gateway       Text             `hcl:"gateway"`
	DNS           input.Value[DNS] `hcl:"dns"`
	APIVIP        Text             `hcl:"api_vip"`
	APIEndpoint   Text             `hcl:"api_endpoint"`
	TalosEndpoint Text             `hcl:"talos_endpoint"`
	Ingress       Ingress          `hcl:"ingress"`
	NodeCIDRs     Names            `hcl:"node_cidrs"`
	NoProxy       Texts            `hcl:"no_proxy"`

	Summary Summary `hcl:"summary"`
	// SharedIdentities has a paragraph for each fault that keeps a new cluster from being made.
	SharedIdentities Text `hcl:"shared_identities"`
}

// Parts tells which resources there are. All of it is known at plan.
type Parts struct {
	// CreatesCluster is false for a call that only adds nodes to a cluster.
	CreatesCluster bool `hcl:"creates_cluster"`
	Join           bool `hcl:"join"`
	// Bootstrap tells that the provider installs Kubernetes itself.
	Bootstrap bool `hcl:"bootstrap"`
	Talos     bool `hcl:"talos"`
	Secrets   bool `hcl:"secrets"`
	JoinToken bool `hcl:"join_token"`
	// FixedRanges and CriticalSettings tell that a node with other ones could not join the cluster.
	FixedRanges      bool `hcl:"fixed_ranges"`
	CriticalSettings bool `hcl:"critical_settings"`
	// Kubeconfig tells that there is one before any VM exists. With Talos there is one afterwards in any case.
	Kubeconfig bool `hcl:"kubeconfig"`
	// Cluster tells that this call applies manifests and declares the teardown.
	Cluster bool `hcl:"cluster"`

	OwnPool  bool `hcl:"own_pool"`
	SDN      bool `hcl:"sdn"`
	External bool `hcl:"external"`
	Static   bool `hcl:"static_addresses"`
	Firewall bool `hcl:"firewall"`
	Ingress  bool `hcl:"ingress"`
	IPv6     bool `hcl:"ipv6"`
	Proxy    bool `hcl:"proxy"`
	CCM      bool `hcl:"ccm"`
	CSI      bool `hcl:"csi"`
	Ceph     bool `hcl:"ceph"`
}

// builder works a layout out, and notes the faults that it meets. A check passes while what it needs is unknown.
type builder struct {
	Layout
	in     Inputs
	faults input.Faults
	// inputPools has the empty ones too, control planes first.
	inputPools []inputPool
	// names are those of Nodes, in the order of their pools and numbers.
	names []string
}

// Build returns the layout, and every fault of the inputs. With faults, parts of the layout may be unknown or missing.
func Build(in Inputs) (Layout, input.Faults) {
	b := &builder{in: in}
	b.Prefix, b.Schedulable = in.NamePrefix.Or(in.Name).V, in.ControlPlane.V.Schedulable.Or(no)
	b.addNodes()
	b.checkKnown()
	b.chooseParts()
	b.fillNetwork()
	b.assignAddresses()
	b.assignAnchors()
	b.attachNICs()
	b.chooseEndpoint()
	b.Pools, b.Templates, b.HA, b.Revision = b.pools(), b.templates(), b.ha(), b.revision()
	b.WaitFor, b.Access, b.Tokens, b.Summary = b.waitFor(), b.access(), b.tokens(), b.summary()
	b.SharedIdentities = b.sharedIdentities()

	b.checkCluster()
	b.checkPools()
	b.checkNetwork()
	b.checkAddresses()
	b.checkIngress()
	b.checkFirewall()
	b.checkJoin()
	return b.Layout, b.faults
}

// WithoutResources stands in for a layout with faults. A destroy goes on past a failed condition,
// and must then meet no resource that refuses the same input.
func (l Layout) WithoutResources() Layout {
	return Layout{
		Prefix: l.Prefix, Network: l.Network, Addresses: l.Addresses, TalosEndpoint: l.TalosEndpoint,
		// The module reads these whatever resources there are.
		SharedIdentities: input.Of(""), Access: Access{no, no, no}, Tokens: Tokens{ControlPlanesOnCSIStorage: input.Of([]string{})},
	}
}

func (b *builder) chooseParts() {
	in, network, has := b.in, b.in.Network.V, &b.Has
	installer := all.FindInstaller(in.Distribution.V)
	*has = Parts{
		Join: in.Join.Set, Bootstrap: installer != nil, Talos: b.is(talos.Name), FixedRanges: !b.is(distro.Custom),
		OwnPool: !in.Pool.Set, SDN: network.SDN.Set, External: network.External.Set, Static: network.SDN.Set || network.Addressing.V == "static",
		Firewall: in.Firewall.Set, IPv6: network.IPv6.Set, Proxy: in.Proxy.Set, Ingress: len(network.IngressPool.V)+len(network.External.V.IngressPool.V) > 0,
		CCM: in.Join.V.CCM.Or(in.CCM.V.Enabled).Or(input.Of(!b.is(distro.Custom))).V, CSI: in.CSI.Set, Ceph: in.Ceph.Set,
	}
	hasControlPlanes := len(b.controlPlanes().nodes) > 0
	has.CreatesCluster = hasControlPlanes && !has.Join
	has.Secrets = has.Bootstrap && !has.Join
	has.JoinToken = has.Secrets && installer.Secrets().JoinManifest != nil
	has.CriticalSettings = hasControlPlanes && factsOf(in.Distribution).CriticalSettingsAttribute != ""
	has.Kubeconfig = has.Bootstrap || in.Kubernetes.Set
	if has.Talos {
		has.Kubeconfig = b.ownKubeconfig() != no
	}
	has.Cluster = has.CreatesCluster && (has.Kubeconfig || has.Talos)
}

// refuseEach gives the same fault to each input that is marked, by its path after the prefix.
func (b *builder) refuseEach(prefix string, marked map[string]bool, text string) {
	for _, path := range slices.Sorted(maps.Keys(marked)) {
		if marked[path] {
			b.faults.Add(prefix+path, "%s", text)
		}
	}
}

func (b *builder) is(distribution string) bool { return b.in.Distribution.V == distribution }

// factsOf leaves the CNI of a custom cluster to whoever made its user data.
func factsOf(distribution Text) distro.Facts {
	if d := all.Find(distribution.V); d != nil {
		return d.Facts()
	}
	return distro.Facts{BuiltInCNI: true}
}
