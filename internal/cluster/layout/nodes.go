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

// Node has the arguments of pve_k8s_node_vm that can differ within a pool.
type Node struct {
	Role  string `hcl:"role"`
	Pool  string `hcl:"pool"`
	Index int    `hcl:"index"`

	VM
	VMID         Number               `hcl:"vm_id"`
	VMIDRange    input.Value[IDRange] `hcl:"vm_id_range"`
	Networks     []NIC                `hcl:"networks"`
	GuestAddress Text                 `hcl:"guest_address"`
	TalosLinks   []TalosLink          `hcl:"talos_links"`

	// Address has its prefix length, or is "dhcp". Anchor is the second NIC's.
	Address Text
	Anchor  Text `hcl:"anchor"`
}

// inputPool is the control planes or a pool of workers.
type inputPool struct {
	WorkerPool
	key string
	// path is its input, and namePrefix what its nodes' names start with.
	path, namePrefix string
	// vm has the defaults filled in.
	vm VM
	// nodes are the names that its count calls for, less those that are removed.
	nodes []string
}

func (p inputPool) role() string {
	if p.key == controlPlanePool {
		return controlPlaneRole
	}
	return workerRole
}

// limit is how many nodes it may have.
func (p inputPool) limit() int {
	if p.key == controlPlanePool {
		return maxControlPlanes
	}
	return maxPoolSize
}

// A node's name and address follow from its pool's key and block and its own number alone, so that no edit renumbers another.
func (p inputPool) name(index int) string { return fmt.Sprintf("%s-%d", p.namePrefix, index+1) }

func (b *builder) controlPlanes() inputPool { return b.inputPools[0] }

// hosts are those that the cluster may use.
func (b *builder) hosts() Names { return b.in.Hosts.Or(b.in.Network.V.SDN.V.Hosts) }

func (b *builder) addNodes() {
	b.Nodes = map[string]Node{}
	controlPlanes := WorkerPool{PoolSettings: b.in.ControlPlane.V.PoolSettings}
	controlPlanes.AddressBlock = controlPlanes.AddressBlock.Or(input.Of(0))
	b.addPool(inputPool{WorkerPool: controlPlanes, path: "control_plane", namePrefix: b.Prefix + "-cp"})
	for _, key := range slices.Sorted(maps.Keys(b.in.WorkerPools.V)) {
		path := input.Path("worker_pools", key)
		if key == "cp" || !poolKey.MatchString(key) {
			b.faults.Add(path, `A pool's key is part of its nodes' host names. Use lower-case letters, digits and inner hyphens, and not "cp", which names the control planes.`)
			continue
		}
		b.addPool(inputPool{WorkerPool: b.in.WorkerPools.V[key], key: key, path: path, namePrefix: b.Prefix + "-" + key})
	}
}

// addPool gives no nodes to a pool that is too large, which checkPools refuses.
func (b *builder) addPool(p inputPool) {
	p.vm = VM{p.PoolVM, p.WorkerVM}.or(b.defaultVM())
	for index := 0; index < p.Count.V && p.Count.V <= p.limit(); index++ {
		name := p.name(index)
		own := b.in.NodeOverrides.V[name]
		if own.Removed.V {
			continue
		}
		p.nodes, b.names = append(p.nodes, name), append(b.names, name)
		b.Nodes[name] = Node{
			Role: p.role(), Pool: p.key, Index: index, VM: VM{PoolVM: PoolVM{NodeVM: own.NodeVM}}.or(p.vm),
			VMID: own.VMID, VMIDRange: onlyIf(not(isSet(own.VMID)), b.in.VMIDRange),
		}
	}
	b.inputPools = append(b.inputPools, p)
}

// waitFor is never "ready", since the CNI and the CCM come after the nodes. Talos registers nothing until its etcd is bootstrapped.
func (b *builder) waitFor() Text {
	switch {
	case b.Has.Talos && b.Has.Static:
		return input.Of("running")
	case b.Has.Talos:
		return input.Of("address")
	case b.Has.Kubeconfig:
		return input.Of("node")
	}
	return Text{}
}

// HA is what the inputs say about Proxmox HA for the control planes.
type HA struct {
	// Enabled is unset where the hosts and their storages decide.
	Enabled Flag  `hcl:"enabled"`
	Hosts   Names `hcl:"hosts"`
	// Storages has that of each control plane that HA may move. One with hosts of its own stays where it is.
	Storages map[string]Text `hcl:"storages"`
}

func (b *builder) ha() HA {
	ha := HA{b.in.ControlPlane.V.HA, b.controlPlanes().vm.Hosts, map[string]Text{}}
	for _, name := range b.controlPlanes().nodes {
		if !b.in.NodeOverrides.V[name].Hosts.Set {
			ha.Storages[name] = b.Nodes[name].Storage
		}
	}
	return ha
}

func overridePath(name, key string) string { return input.Path("node_overrides", name) + "." + key }
