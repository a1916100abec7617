package layout

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/pki"
)

var (
	clusterName   = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$`)
	distributions = append(all.Names(all.Distributions), distro.Custom)
)

// checkKnown refuses an unknown value where it decides which resources exist.
func (b *builder) checkKnown() {
	in, network := b.in, b.in.Network.V
	unknown := map[string]bool{
		"name": in.Name.Unknown, "name_prefix": in.NamePrefix.Unknown, "distribution": in.Distribution.Unknown,
		"control_plane.count": in.ControlPlane.V.Count.Unknown, "control_plane.ha": in.ControlPlane.V.HA.Unknown,
		"worker_pools": in.WorkerPools.Unknown, "node_overrides": in.NodeOverrides.Unknown,
		"network.addressing": network.Addressing.Unknown, "network.sdn": network.SDN.Unknown, "network.external": network.External.Unknown, "network.ipv6": network.IPv6.Unknown,
		"network.ingress_pool": network.IngressPool.Unknown, "network.external.ingress_pool": network.External.V.IngressPool.Unknown,
		"ccm.enabled": in.CCM.V.Enabled.Unknown && !in.Join.Set, "join": in.Join.V.CCM.Unknown,
	}
	for key, pool := range in.WorkerPools.V {
		unknown[input.Path("worker_pools", key)+".count"] = pool.Count.Unknown
	}
	for _, p := range b.inputPools {
		if _, path := b.extraNetworks(p); p.ExtraNetworks.Or(in.ExtraNetworks).Unknown && !p.Count.Unknown {
			unknown[path] = true
		}
	}
	for name, own := range in.NodeOverrides.V {
		unknown[overridePath(name, "removed")] = own.Removed.Unknown
	}
	if in.Network.Unknown {
		maps.DeleteFunc(unknown, func(path string, _ bool) bool { return strings.HasPrefix(path, "network.") })
		unknown["network"] = true
	}
	if plane := in.ControlPlane.V; plane.Count.V > 0 && !plane.HA.Set && plane.Storage.Or(in.Storage).Unknown {
		b.faults.Add("control_plane.ha", "Its default depends on the control planes' storage, which is not known until apply. Set it to true or false.")
	}
	b.refuseEach("", unknown, NotKnown)
}

// NotKnown is the fault of an input that has to be known at plan.
const NotKnown = "It decides which resources exist, so it must be known at plan. Write it out, or first apply what it comes from, with -target."

func (b *builder) checkCluster() {
	in := b.in
	if in.Name.Known() && !clusterName.MatchString(in.Name.V) {
		b.faults.Add("name", `Set name to at most 40 lower-case letters, digits and inner hyphens, with a letter first, as in "prod".`)
	}
	if in.NamePrefix.Known() && !clusterName.MatchString(in.NamePrefix.V) {
		b.faults.Add("name_prefix", `Set name_prefix to at most 40 lower-case letters, digits and inner hyphens, with a letter first, as in "prod-west".`)
	}
	if in.Image.Set == in.Template.Set && !in.Image.Unknown && !in.Template.Unknown {
		b.faults.Add("image", "Set either image, from which the module makes a template, or template, the name or id of one that exists.")
	}
	if address := in.Image.V.Prepare.V.Address; b.Has.SDN && in.Image.V.Prepare.Known() && (!address.Set || address.V == "dhcp") {
		b.faults.Add("image.prepare.address", "image.prepare boots the template once on network.sdn, which has no DHCP. Set image.prepare.address to a free one of that network's first ten addresses, with its prefix length.")
	}
	switch {
	case !in.Distribution.Known():
	case !slices.Contains(distributions, in.Distribution.V):
		b.faults.Add("distribution", "Set distribution to %s.", all.Join(distributions, "or"))
	default:
		b.checkDistribution()
		b.checkEndpoint()
		b.checkCSI()
	}
}

func (b *builder) checkDistribution() {
	in := b.in
	if b.Has.Bootstrap && !in.KubernetesVersion.Set {
		b.faults.Add("kubernetes_version", `Set kubernetes_version, as in "1.34.3". It has no default, so that nothing but your own edit upgrades the cluster.`)
	}
	b.checkVersion("kubernetes_version", in.KubernetesVersion)
	if !b.is(distro.Custom) && in.VendorData.Known() {
		b.faults.Add("vendor_data", `vendor_data is for distribution = "custom". Put your own cloud-config in user_data.`)
	}
	if !b.is(distro.Custom) && in.UserDataRevision.Known() {
		b.faults.Add("user_data_revision", `user_data_revision is for distribution = "custom". Remove it.`)
	}
	if b.Has.Talos {
		b.checkTalos()
	}
}

func (b *builder) checkEndpoint() {
	needsEndpoint := b.Has.CreatesCluster && !b.is(distro.Custom) || b.Has.Talos && b.Has.Join
	switch {
	case b.Has.Join && b.in.APIEndpoint.Known():
		b.faults.Add("api_endpoint", "A call with join takes the API's address from it. Remove api_endpoint.")
	case needsEndpoint && !b.APIEndpoint.Set:
		b.faults.Add("network.api_vip", "The API server needs an address that is known before any node boots. Set network.api_vip to a free address on the nodes' network, "+
			"outside the DHCP range, or api_endpoint to a DNS name or load balancer. Only a lone control plane with a static address needs neither.")
	case b.Has.Bootstrap && b.Has.CreatesCluster:
		endpoint, _ := pki.ParseEndpoint(b.APIEndpoint.V)
		if at, err := netip.ParseAddrPort(endpoint); err == nil && addressOf(b.APIVIP).IsValid() && at.Addr() != addressOf(b.APIVIP) {
			b.faults.Add("api_endpoint", "Nodes would look for the API at %s, and kube-vip would announce %s. Remove api_endpoint, or remove api_vip if a load balancer answers there.", at.Addr(), b.APIVIP.V)
		}
	}
}

const (
	regionLabel = "topology.kubernetes.io/region"
	zoneLabel   = "topology.kubernetes.io/zone"
)

func (b *builder) checkCSI() {
	outsideCluster := b.is(distro.Custom) && !b.Has.CreatesCluster
	mayHaveCCM := b.Has.CCM || b.in.CCM.V.Enabled.Unknown || outsideCluster
	if !b.Has.CSI || mayHaveCCM {
		return
	}
	unlabelled := slices.ContainsFunc(b.inputPools, func(p inputPool) bool {
		runsPods := len(p.nodes) > 0 && (p.key != controlPlanePool || b.Schedulable.V)
		return runsPods && !p.Labels.Unknown && (!p.Labels.V[regionLabel].Set || !p.Labels.V[zoneLabel].Set)
	})
	if unlabelled {
		b.faults.Add("csi", "The CSI driver finds a node's host by the region and zone labels that the CCM gives it, so without the CCM no volume could ever mount. "+
			"Set ccm.enabled = true, or remove csi. Or keep each pool to one host, and give it the labels %s and %s yourself.", regionLabel, zoneLabel)
	}
}

func (b *builder) checkJoin() {
	join := b.in.Join.V
	if !b.Has.Join {
		return
	}
	if differ(join.Name, b.in.Name) || differ(join.Distribution, b.in.Distribution) {
		b.faults.Add("join", "A call with join needs the same name and distribution as the call that it joins. name_prefix tells their nodes apart.")
	}
	if join.NamePrefix.Known() && join.NamePrefix.V == b.Prefix {
		b.faults.Add("name_prefix", "A call with join needs a name_prefix of its own, or its nodes would have the same names as the first call's.")
	}
	if differ(join.KubernetesVersion, b.in.KubernetesVersion) {
		b.faults.Add("kubernetes_version", "A call with join needs the same kubernetes_version as the call that it joins. To hold workers back, set their pool's.")
	}
	if b.APIVIP.Set && differ(b.APIVIP, join.APIVIP) {
		b.faults.Add("network.api_vip", "A cluster has one virtual address. Set network.api_vip as in the call that this one joins if both share a link, and otherwise remove it.")
	}
}
