// Package state is a node as Terraform keeps it between runs, and what follows from comparing that with a spec.
//
// Node holds the attributes. Its Record (record.go) is the private state, above all what the boot disk was built
// from: a node whose spec names something else is outdated. change.go says what is pending and whether a restart
// or a rebuild is due. Read those three first.
package state

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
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
	n.MACs = []string{}
	for _, nic := range have.NICs() {
		n.MACs = append(n.MACs, nic.MAC())
	}
	n.Pending = PendingChanges(m.Config, m.At.ID, n.Record.GrownIn != nil)
	n.updatePendingMTU()
	if m.Roll().Kind != "" {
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
			stored.DataDisks[name] = spec.DataDisk{SizeMiB: disk.SizeMiB(), Storage: want.Storage}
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
