package layout

import (
	"maps"
	"regexp"
	"slices"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
)

var poolKey = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// maxNamePrefix leaves a host name's 63 characters room for the longest suffix, "-1000-donor".
const maxNamePrefix = 52

func (b *builder) checkPools() {
	b.checkControlPlanes()
	b.checkHosts("hosts", b.in.Hosts)
	for _, p := range b.inputPools {
		b.checkHosts(p.path+".hosts", p.Hosts)
		if p.key != controlPlanePool {
			b.checkWorkerPool(p)
		}
	}
	b.checkOverrides()
}

func (b *builder) checkControlPlanes() {
	switch p := b.inputPools[0]; {
	case p.Count.Unknown || b.in.Distribution.Unknown:
	case p.Count.V < 0 || p.Count.V > p.limit():
		b.faults.Add("control_plane.count", "Set control_plane.count to a whole number up to %d. Three suit most clusters.", p.limit())
	case len(p.nodes) > 0 || b.Has.Join:
	case p.Count.V > 0:
		b.faults.Add("node_overrides", "node_overrides removes every control plane. Keep one, or destroy the cluster.")
	case !b.is(distro.Custom):
		b.faults.Add("control_plane", `The cluster needs a control plane, as in control_plane = { count = 3 }. For workers alone, set join or distribution = "custom".`)
	}
}

func (b *builder) checkWorkerPool(p inputPool) {
	switch {
	case p.Count.V < 0 || p.Count.V > p.limit():
		b.faults.Add(p.path+".count", "Set a pool's count to a whole number from 0 to %d.", p.limit())
	case b.Has.Static && p.Count.V > addressing.BlockSize:
		b.faults.Add(p.path+".count", "An address block holds %d nodes. Put the rest in a pool with another block.", addressing.BlockSize)
	}
	if b.Has.Static && !p.AddressBlock.Set {
		b.faults.Add(p.path+".address_block", "With static addresses each pool names its address_block, so that no edit renumbers another pool: 1 is .61 to .110, 2 is .111 to .160.")
	}
	if p.Image.Known() && p.Template.Known() {
		b.faults.Add(p.path, "Give a pool either image or template, not both.")
	}
	if len(p.namePrefix) > maxNamePrefix {
		b.faults.Add(p.path, "A host name holds 63 characters, so the cluster's name and a pool's key may have %d together. Shorten the key.", maxNamePrefix-1)
	}
	path := p.path + ".kubernetes_version"
	b.checkVersion(path, p.KubernetesVersion)
	kubelet, given := version.Parse(p.KubernetesVersion.V)
	if server, known := version.Parse(b.in.KubernetesVersion.V); given && known && (kubelet.Ahead(server) || kubelet.TooFarBehind(server)) {
		b.faults.Add(path, "A pool's kubernetes_version may be up to three minor versions behind the control planes', and never ahead. To upgrade, raise the cluster's kubernetes_version first.")
	}
}

func (b *builder) checkVersion(path string, text Text) {
	if text.Known() && !all.VersionPattern.MatchString(text.V) {
		b.faults.Add(path, `Give kubernetes_version all three numbers, as in "1.34.3".`)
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
		if p.Count.Unknown || p.Count.V > p.limit() || b.in.WorkerPools.Unknown || !clusterName.MatchString(b.Prefix) {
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
