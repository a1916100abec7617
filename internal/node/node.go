package node

import (
	"slices"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
)

// Node is what Terraform keeps of a node between runs.
type Node struct {
	Spec Spec
	Identity
	Host, InstanceType string
	IPv4, IPv6         string
	MACs               []string
	// Pending names what waits for a restart.
	Pending []string
	// FirewallRules describes our part of the VM's firewall, and is nil where the spec has none.
	FirewallRules []string
	Record        Record
	// failedCreate is what the mark says.
	failedCreate bool
}

// Reach is how an operation gets at the node's cluster, and how patient it is.
type Reach struct {
	// Cluster has no client when the node has no way to Kubernetes, or KubernetesErr says why not.
	Cluster       rollout.Cluster
	KubernetesErr error
	// Limit is the operation's timeout.
	Limit time.Duration
}

// observe takes the facts about the VM from its config.
func (n *Node) observe(m *Machine) {
	have := m.config.Next
	n.Identity = Identity{ID: m.at.ID, UUID: m.config.Current.UUID(), Claim: m.identity.Claim}
	n.Host, n.InstanceType = m.at.Host, instanceType(m.config.Current)
	n.MACs = []string{}
	for _, nic := range have.NICs() {
		n.MACs = append(n.MACs, nic.MAC())
	}
	n.Pending = pendingChanges(m.config, m.at.ID, n.Record.GrownIn != nil)
	n.listMTUs()
	if m.roll().Kind != "" {
		n.Pending = append(n.Pending, unfinishedRoll)
	}
	if n.Record.Uploads = m.uploadsLeft(); n.Record.Uploads != "" {
		n.Pending = append(n.Pending, pendingUpload)
	}
	n.failedCreate = valueOr(m.mark, mark{}).failedCreate()
	n.observeStaticAddresses(m)
	n.Spec.ID, n.Spec.Cores, n.Spec.MemoryMiB = m.at.ID, have.Cores(), have.MemoryMiB()
	// A size or storage that was asked for stands, though the disk was rounded up or moved by hand.
	disk, _ := bootDisk(have, m.at.ID)
	if n.Record.Applied.DiskMiB == 0 || disk.SizeMiB() < n.Spec.DiskMiB {
		n.Spec.DiskMiB = disk.SizeMiB()
	}
	if n.Record.Applied.Storage == "" {
		n.Spec.Storage = disk.Storage()
	}
}

// awaitingRestart is the part of Pending that a restart of the VM would settle.
func (n *Node) awaitingRestart() []string {
	return slices.DeleteFunc(slices.Clone(n.Pending), func(name string) bool {
		return name == unfinishedRoll || name == pendingUpload || name == pendingUntaint
	})
}

// pendingChanges names by attribute, where there is one, what waits for a restart.
func pendingChanges(config proxmox.VMConfig, id int, diskGrown bool) []string {
	attributes := map[string]string{"memory": "memory_mib", "cpu": "cpu_type"}
	for _, settings := range []proxmox.Settings{config.Current, config.Next} {
		for _, key := range settings.Numbered("hostpci") {
			attributes[key] = "pci_mappings"
		}
		for _, drive := range settings.Drives() {
			if drive.IsDisk() && drive.Owner() != id {
				attributes[drive.Slot] = "" // The CSI driver's business.
			}
		}
	}
	pending := []string{}
	for _, key := range config.PendingKeys() {
		if name, renamed := attributes[key]; !renamed {
			pending = append(pending, key)
		} else if name != "" {
			pending = append(pending, name)
		}
	}
	if diskGrown {
		pending = append(pending, "disk_gib")
	}
	slices.Sort(pending)
	return slices.Compact(pending)
}

// kubernetes is the node as its cluster knows it.
func (n *Node) kubernetes(region string) kubenode.Identity {
	return kubenode.Identity{
		Name: n.Spec.KubernetesName(), UUID: n.UUID, ProviderID: addons.ProviderID(region, n.ID),
		Addresses: nonEmpty(n.IPv4, n.IPv6),
	}
}

func nonEmpty(values ...string) []string {
	return slices.DeleteFunc(values, func(v string) bool { return v == "" })
}
