package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro"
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
	key, role string
	// limit is how many nodes it may have.
	limit int
	// path is its input, and namePrefix what its nodes' names start with.
	path, namePrefix string
	// vm has the defaults filled in.
	vm VM
	// nodes are the names that its count calls for, less those that are removed.
	nodes []string
}

// A node's name and address follow from its pool's key and block and its own number alone, so that no edit renumbers another.
func (p inputPool) name(index int) string { return fmt.Sprintf("%s-%d", p.namePrefix, index+1) }

func (b *builder) controlPlanes() inputPool { return b.inputPools[0] }

// hosts are those that the cluster may use.
func (b *builder) hosts() Names { return b.in.Hosts.Or(b.in.Network.V.SDN.V.Hosts) }

func (b *builder) addNodes() {
	b.Nodes = map[string]Node{}
	controlPlanes := WorkerPool{PoolSettings: b.in.ControlPlane.V.PoolSettings}
	if !controlPlanes.FirstAddress.Set {
		controlPlanes.AddressBlock = controlPlanes.AddressBlock.Or(input.Of(0))
	}
	b.addPool(inputPool{WorkerPool: controlPlanes, role: distro.ControlPlane, limit: maxControlPlanes, path: "control_plane", namePrefix: b.Prefix + "-cp"})
	for _, key := range slices.Sorted(maps.Keys(b.in.WorkerPools.V)) {
		path := input.Path("worker_pools", key)
		if key == "cp" || !poolKey.MatchString(key) {
			b.faults.Add(path, `A pool's key is part of its nodes' host names. Use lower-case letters, digits and inner hyphens, and not "cp", which names the control planes.`)
			continue
		}
		b.addPool(inputPool{WorkerPool: b.in.WorkerPools.V[key], key: key, role: distro.Worker, limit: maxPoolSize, path: path, namePrefix: b.Prefix + "-" + key})
	}
}

// addPool gives no nodes to a pool that is too large, which checkPools refuses.
func (b *builder) addPool(p inputPool) {
	p.vm = VM{p.PoolVM, p.WorkerVM}.or(b.defaultVM())
	if p.Tags.Set {
		p.vm.Tags = union(b.in.Tags, p.Tags)
	}
	for index := 0; index < p.Count.V && p.Count.V <= p.limit; index++ {
		name := p.name(index)
		own := b.in.NodeOverrides.V[name]
		if own.Removed.V {
			continue
		}
		p.nodes, b.names = append(p.nodes, name), append(b.names, name)
		b.Nodes[name] = Node{
			Role: p.role, Pool: p.key, Index: index, VM: VM{PoolVM: PoolVM{NodeVM: own.NodeVM}}.or(p.vm),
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
	Storages map[string]Text          `hcl:"storages"`
	Networks input.Value[[]HANetwork] `hcl:"networks"`
}

func (b *builder) ha() HA {
	ha := HA{b.in.ControlPlane.V.HA, b.controlPlanes().vm.Hosts, map[string]Text{}, b.haNetworks()}
	for _, name := range b.controlPlanes().nodes {
		if !b.in.NodeOverrides.V[name].Hosts.Set {
			ha.Storages[name] = b.Nodes[name].Storage
		}
	}
	return ha
}

func overridePath(name, key string) string { return input.Path("node_overrides", name) + "." + key }

// Revision has the settings of a first boot that are not in its user data. A node with a revision looks
// at nothing else to tell that it is outdated, so the module hashes them together with the user data's.
type Revision struct {
	// Settings is JSON. Any change of its form would outdate every node.
	Settings Text `hcl:"settings"`
	// Inputs has each setting as JSON, by its input, for an outdated node's reason.
	Inputs input.Value[map[string]string] `hcl:"inputs"`
	// InputNames has the inputs that have another name than their setting, or than their argument of pve_k8s_bootstrap.
	InputNames map[string]string `hcl:"input_names"`
}

var revisionInputNames = map[string]string{
	"dns": "network.dns", "dns_search": "network.dns_search", "mtu": "network.mtu", "ntp": "network.ntp",
	"api_vip": "network.api_vip", "external": "network.external", "ipv6": "network.ipv6", "external_cloud_provider": "ccm.enabled",
}

// revision leaves out what is unset, so that a setting which a later release adds outdates no node.
func (b *builder) revision() Revision {
	settings, inputs := map[string]json.RawMessage{}, map[string]string{}
	for name, value := range map[string]Text{
		"username": asJSON(b.in.Username), "ssh_keys": asJSON(b.in.SSHKeys),
		"dns": asJSON(b.Network.DNS), "dns_search": asJSON(b.Network.DNSSearch), "mtu": asJSON(b.Network.MTU),
	} {
		if value.Unknown {
			return Revision{value, input.Later[map[string]string](), revisionInputNames}
		} else if value.Set {
			settings[name], inputs[cmp.Or(revisionInputNames[name], name)] = json.RawMessage(value.V), value.V
		}
	}
	return Revision{asJSON(input.Of(settings)), input.Of(inputs), revisionInputNames}
}

// asJSON writes what Terraform's jsonencode would.
func asJSON[T any](value input.Value[T]) Text {
	text, _ := json.Marshal(value.V) // Texts and numbers always encode.
	return onlyIf(isSet(value), input.Of(string(text)))
}
