// Package state is a node as Terraform keeps it between runs, and what follows from comparing that with a spec.
//
// Node holds the attributes. Its Record (record.go) is the private state, above all what the boot disk was built
// from: a node whose spec names something else is outdated. change.go says what is pending and whether a restart
// or a rebuild is due. Read those three first. inplace.go is about the edits that need neither.
package state

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// Node is what Terraform keeps of a node between runs.
type Node struct {
	Spec spec.Node
	vm.Identity
	Host, InstanceType string
	IPv4, IPv6         string
	MACs               []string
	// Pending is the pending_changes attribute: what waits for a restart, and what an earlier apply left unfinished.
	Pending []string
	// FirewallRules describes our part of the VM's firewall, and is nil where the spec has none.
	FirewallRules []string
	Record        Record
	// FailedCreate tells that the VM's mark says that its create failed.
	FailedCreate bool
}

// Observe sets the computed attributes from the VM's config.
func (n *Node) Observe(m *vm.Machine) {
	have := m.Config.Next
	n.Identity = vm.Identity{ID: m.At.ID, UUID: m.Config.Current.UUID(), Claim: m.Identity.Claim}
	n.Host, n.InstanceType = m.At.Host, spec.InstanceType(m.Config.Current)
	n.MACs = lists.Map(have.NICs(), proxmox.NIC.MAC)
	n.Pending = PendingChanges(m.Config, m.At.ID, n.Record.GrownIn != nil)
	n.updatePendingMTU()
	n.Record.Keys = cmp.Or(m.MarkOrZero().Keys(), n.Record.Keys)
	n.Record.noteBegun(m.MarkOrZero())
	if n.Record.Roll = m.Roll().Kind; n.Record.Roll != "" {
		n.Pending = append(n.Pending, pendingRoll)
	}
	if n.Record.Uploads = m.UploadsLeft(); n.Record.Uploads != "" {
		n.Pending = append(n.Pending, pendingUpload)
	}
	n.FailedCreate = m.MarkOrZero().FailedCreate()
	n.observeStaticAddresses(m)
	n.Spec.ID = m.At.ID
	n.Spec.Observe(have)
	// A size or storage that was asked for is kept, even if the disk was rounded up or moved by hand.
	disk := m.BootDisk()
	if n.Record.Applied.DiskMiB == 0 || disk.SizeMiB() < n.Spec.DiskMiB {
		n.Spec.DiskMiB = disk.SizeMiB()
	}
	if n.Record.Applied.Storage == "" {
		n.Spec.Storage = disk.Storage()
	}
}

// ObserveSettings sets the configured attributes from the VM's config, so that drift shows in the plan.
func (n *Node) ObserveSettings(m *vm.Machine) {
	have, stored := m.Config.Next, &n.Spec
	stored.Refresh(have)
	if stored.Description != nil {
		stored.Description = &m.Notes
	}
	stored.Networks = spec.FoundNetworks(have, n.Record.Applied.Networks)
	stored.DataDisks = maps.Clone(stored.DataDisks)
	for name, want := range stored.DataDisks {
		if disk, ok := m.DataDisk(name); !ok {
			delete(stored.DataDisks, name)
		} else if disk.SizeMiB() < want.SizeMiB {
			want.SizeMiB = disk.SizeMiB()
			stored.DataDisks[name] = want
		}
	}
}

// Adopt imports a VM that is known by its id alone. It writes nothing: the first apply adds the mark, and takes
// its configuration for what the node was built from.
func (n *Node) Adopt(m *vm.Machine) error {
	have, id := m.Config.Current, m.At.ID
	summary := fmt.Sprintf("VM %d cannot be imported", id)
	_, hasDisk := proxmox.BootDisk(have, id)
	switch {
	case have.IsTemplate():
		return problem.New(summary, "It is a template. Import the id of a node's VM.")
	case n.Spec.Name != "" && !strings.EqualFold(n.Spec.Name, have["name"]):
		return problem.New(summary, "The state that it is moved from calls it %q, and it is %q: the id may be another machine's by now. "+
			"Refresh with the old provider first.", n.Spec.Name, have["name"])
	case have.UUID() == "":
		return problem.New(summary, "It has no SMBIOS UUID, by which a node's VM is known. Run `qm set %d --smbios1 uuid=$(uuidgen)` on %s and restart it.", id, m.At.Host)
	case !hasDisk:
		return problem.New(summary, "It has no disk of its own to boot from.")
	}
	n.Spec.Name = strings.ToLower(have["name"])
	n.Record = NewRecord()
	n.Record.Imported, n.Record.Built = true, m.Built()
	m.Identity.Claim = mark.NewClaim()
	if m.Mark == nil {
		return nil
	}
	m.Identity.Claim, n.Spec.Cluster, n.Spec.ClusterID, n.Spec.Role = m.Mark.Claim, m.Mark.Cluster, m.Mark.ClusterID, m.Mark.Role
	return nil
}

// InKubernetes is the node as its cluster knows it.
func (n *Node) InKubernetes(region string) kubenode.Identity {
	return kubenode.Identity{
		Name: n.Spec.KubernetesName(), UUID: n.UUID, ProviderID: addons.ProviderID(region, n.ID),
		Addresses: addressing.Known(n.IPv4, n.IPv6),
	}
}

// Claims returns the spec's claims, and also the MAC addresses that were chosen for the VM and its DHCP lease.
func (n *Node) Claims() []spec.Claim {
	claims := n.Spec.Claims()
	for i, network := range n.Spec.Networks[:min(len(n.Spec.Networks), len(n.MACs))] {
		claims = append(claims, network.Claim(i, "mac_address", n.MACs[i])...)
	}
	if len(n.Spec.Networks) > 0 && n.Spec.Started && n.Spec.Networks[0].Address == addressing.DHCP {
		claims = append(claims, n.Spec.Networks[0].Claim(0, "address", n.IPv4)...)
	}
	return claims
}

// FirewallChanges tells whether a spec asks for another firewall than the node was last seen with.
func (n *Node) FirewallChanges(desired spec.Node) bool {
	return !reflect.DeepEqual(n.Spec.Firewall, desired.Firewall) || !slices.Equal(n.FirewallRules, desired.Firewall.Lines())
}

// IsUnconfirmedClone tells that the node's create ended without learning whether its clone succeeded.
func (n *Node) IsUnconfirmedClone() bool { return n.UUID == "" && n.Claim != "" }

// addressSource is the NIC that has the node's address in one family, and how it gets it.
type addressSource struct{ mac, Address string }

func (s addressSource) dynamic() bool {
	return s.Address == addressing.DHCP || s.Address == addressing.Auto
}

// AddressSources picks, for each family, the first NIC that is set up for it. Matching by MAC keeps the
// CNI's interfaces out. Where cloud-init was told nothing, the guest is asked about its first NIC.
func (n *Node) AddressSources(m *vm.Machine) (v4, v6 addressSource) {
	nics := m.Config.Current.NICs()
	if len(nics) == 0 || m.Config.Digest == "" {
		nics = m.Config.Next.NICs()
	}
	for i, nic := range nics {
		network := spec.FoundNetwork(nic)
		if i < len(n.Record.Applied.Networks) {
			network = n.Record.Applied.Networks[i]
		}
		if network.NoDefaultRoute {
			continue
		}
		if v4.Address == "" {
			v4 = addressSource{nic.MAC(), network.Address}
		}
		if v6.Address == "" {
			v6 = addressSource{nic.MAC(), network.IPv6Address}
		}
	}
	if len(nics) > 0 && v4.Address == "" && v6.Address == "" {
		v4 = addressSource{nics[0].MAC(), addressing.DHCP}
	}
	return v4, v6
}

func (n *Node) observeStaticAddresses(m *vm.Machine) {
	v4, v6 := n.AddressSources(m)
	if !v4.dynamic() {
		n.IPv4 = addressing.Static(v4.Address)
	}
	if !v6.dynamic() {
		n.IPv6 = addressing.Static(v6.Address)
	}
}

// HasDynamicAddress tells that only the guest agent can say what one of the node's addresses is.
func (n *Node) HasDynamicAddress(m *vm.Machine) bool {
	v4, v6 := n.AddressSources(m)
	return v4.dynamic() || v6.dynamic()
}

// observeLeases takes dynamic addresses from the agent's report, and tells whether all were there.
// One that is missing keeps its last value.
func (n *Node) observeLeases(m *vm.Machine, interfaces []proxmox.GuestInterface) (complete bool) {
	onNIC := func(s addressSource) []netip.Prefix {
		var addresses []netip.Prefix
		for _, each := range interfaces {
			if strings.EqualFold(each.MAC, s.mac) {
				addresses = append(addresses, each.Addresses...)
			}
		}
		return addresses
	}
	complete = true
	keep := func(address *string, found string) {
		if found == "" {
			complete = false
		} else {
			*address = found
		}
	}
	v4, v6 := n.AddressSources(m)
	if v4.dynamic() {
		keep(&n.IPv4, addressing.Primary(addressing.IPv4, onNIC(v4), n.IPv4))
	}
	switch v6.Address {
	case addressing.Auto:
		keep(&n.IPv6, addressing.Primary(addressing.IPv6, onNIC(v6), n.IPv6))
	case addressing.DHCP:
		keep(&n.IPv6, addressing.PrimaryLease(onNIC(v6), n.IPv6))
	}
	return complete
}

// AskAgent asks the guest agent once for the node's dynamic addresses, and tells whether it had them all.
func (n *Node) AskAgent(ctx context.Context, m *vm.Machine) (complete bool, err error) {
	interfaces, err := m.API.GuestInterfaces(ctx, m.At)
	return err == nil && n.observeLeases(m, interfaces), err
}
