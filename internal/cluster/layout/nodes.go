package layout

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/input"
)

const (
	maxControlPlanes = 9
	maxPoolSize      = 1000
)

// Pool is what a pool's nodes share, but for its texts, which may be secrets.
type Pool struct {
	Labels            input.Value[map[string]Text] `hcl:"labels"`
	Taints            Texts                        `hcl:"taints"`
	KubernetesVersion Text                         `hcl:"kubernetes_version"`
	// Template is set for one that is the pool's own. Storage and Hosts are for a template made from the pool's image.
	Template Text  `hcl:"template"`
	Storage  Text  `hcl:"storage"`
	Hosts    Names `hcl:"hosts"`
}

// Node is one node, with its overrides.
type Node struct {
	Role  string `hcl:"role"`
	Pool  string `hcl:"pool"`
	Index int    `hcl:"index"`

	Cores     Number `hcl:"cores"`
	MemoryMiB Number `hcl:"memory_mib"`
	DiskGiB   Size   `hcl:"disk_gib"`
	CPUType   Text   `hcl:"cpu_type"`
	Storage   Text   `hcl:"storage"`
	Hosts     Names  `hcl:"hosts"`
	// Pinned tells that its hosts are its own, and not its pool's.
	Pinned      bool                             `hcl:"pinned"`
	VMID        Number                           `hcl:"vm_id"`
	DataDisks   input.Value[map[string]DataDisk] `hcl:"data_disks"`
	PCIMappings Texts                            `hcl:"pci_mappings"`

	// Address has its prefix length, or is "dhcp". Anchor is the second NIC's.
	Address    Text `hcl:"address"`
	Anchor     Text `hcl:"anchor"`
	MACAddress Text `hcl:"mac_address"`
}

// pool is the control planes or a pool of workers, with the defaults filled in.
type pool struct {
	WorkerPool
	key string
	// path is its input, and stem what its nodes' names start with.
	path, stem string
	// nodes are the names that its count calls for, less those that are removed.
	nodes []string
}

func (p pool) role() string {
	if p.key == controlPlanePool {
		return controlPlaneRole
	}
	return workerRole
}

// limit is how many nodes it may have.
func (p pool) limit() int {
	if p.key == controlPlanePool {
		return maxControlPlanes
	}
	return maxPoolSize
}

// A node's name and address follow from its pool's key and block and its own number alone, so that no edit renumbers another.
func (p pool) name(index int) string { return fmt.Sprintf("%s-%d", p.stem, index+1) }

func (b *builder) layNodes() {
	controlPlanes := WorkerPool{PoolSettings: b.in.ControlPlane.V.PoolSettings}
	controlPlanes.AddressBlock = controlPlanes.AddressBlock.Or(input.Of(0))
	b.pools = []pool{{WorkerPool: controlPlanes, path: "control_plane", stem: b.Prefix + "-cp"}}
	for _, key := range slices.Sorted(maps.Keys(b.in.WorkerPools.V)) {
		p := pool{WorkerPool: b.in.WorkerPools.V[key], key: key, path: input.Path("worker_pools", key), stem: b.Prefix + "-" + key}
		if key == "cp" || !poolKey.MatchString(key) {
			b.faults.Add(p.path, `A pool's key is part of its nodes' host names. Use lower-case letters, digits and inner hyphens, and not "cp", which names the control planes.`)
			continue
		}
		if p.Image.Set {
			b.Has.PoolTemplates = append(b.Has.PoolTemplates, key)
		}
		b.pools = append(b.pools, p)
	}
	b.Pools, b.Nodes = map[string]Pool{}, map[string]Node{}
	for i := range b.pools {
		b.layPool(&b.pools[i])
	}
}

func (b *builder) layPool(p *pool) {
	shared := b.shared(*p)
	b.Pools[p.key] = shared
	if p.Count.V > p.limit() {
		return
	}
	for index := range p.Count.V {
		name := p.name(index)
		own := b.in.NodeOverrides.V[name]
		if own.Removed.V {
			continue
		}
		p.nodes, b.names = append(p.nodes, name), append(b.names, name)
		b.Nodes[name] = Node{
			Role: p.role(), Pool: p.key, Index: index,
			Cores:     own.Cores.Or(p.Cores).Or(input.Of(2)),
			MemoryMiB: own.MemoryMiB.Or(p.MemoryMiB).Or(input.Of(4096)),
			DiskGiB:   own.DiskGiB.Or(p.DiskGiB).Or(input.Of(32.0)),
			Storage:   own.Storage.Or(shared.Storage),
			Hosts:     own.Hosts.Or(shared.Hosts),
			Pinned:    own.Hosts.Set,
			CPUType:   p.CPUType, VMID: own.VMID, DataDisks: p.DataDisks, PCIMappings: p.PCIMappings, MACAddress: own.MACAddress,
		}
	}
}

func (b *builder) shared(p pool) Pool {
	return Pool{
		Labels: p.Labels.Or(input.Of(map[string]Text{})), Taints: p.Taints.Or(input.Of([]string{})), KubernetesVersion: p.KubernetesVersion.Or(b.in.KubernetesVersion),
		Template: p.Template, Storage: p.Storage.Or(b.in.Storage), Hosts: p.Hosts.Or(b.Hosts),
	}
}

func (b *builder) nodesOf(key string) []string {
	return b.pools[slices.IndexFunc(b.pools, func(p pool) bool { return p.key == key })].nodes
}

func overridePath(name, key string) string { return input.Path("node_overrides", name) + "." + key }
