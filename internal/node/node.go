package node

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"terraform-provider-pve/internal/addons"
	"terraform-provider-pve/internal/kube"
	"terraform-provider-pve/internal/proxmox"
	"terraform-provider-pve/internal/rollout"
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
	Record  Record
}

// Reach is how an operation gets at the node's cluster, and how patient it is.
type Reach struct {
	// Kubernetes is nil when the node has no way to its cluster.
	Kubernetes *kube.Client
	Drain      rollout.DrainPolicy
	// AddressWait is the short while that a start waits when wait_for is unset.
	AddressWait time.Duration
}

// Record is what no attribute shows: what the node was built from, and what was last applied.
// It is stored as JSON in Terraform's private state, so fields may be added but not changed.
type Record struct {
	Template   string `json:"template"`
	TemplateID string `json:"template_id"`
	// CloudInit is a keyed digest, so that write-only data leaves nothing to look up in a table.
	CloudInit string `json:"cloud_init"`
	Key       string `json:"key"`
	Revision  string `json:"revision,omitempty"`

	Applied  Layout    `json:"applied"`
	Snippets *Snippets `json:"snippets,omitempty"`
	// GrownIn is the run of the VM during which its boot disk grew.
	GrownIn *Run `json:"grown_in,omitempty"`
}

// Run is one life of a VM's process.
type Run struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

func newRecord(spec Spec, from template) Record {
	r := Record{Template: spec.Template, TemplateID: from.fingerprint(), Key: rand.Text(), Revision: spec.CloudInit.Revision, Applied: spec.Layout}
	r.CloudInit = r.digest(spec)
	return r
}

// digest covers what only a first boot can apply. Each part is named and left out when unset, so
// that a part added in a later release outdates no node.
func (r Record) digest(spec Spec) string {
	mac := hmac.New(sha256.New, []byte(r.Key))
	add := func(name string, values ...string) {
		if slices.ContainsFunc(values, func(v string) bool { return v != "" }) {
			fmt.Fprintf(mac, "%s=%q\n", name, values)
		}
	}
	c := spec.CloudInit
	add("username", c.Username)
	add("ssh_keys", c.SSHKeys...)
	add("user_data", c.UserData.Text)
	add("vendor_data", c.VendorData.Text)
	add("network_data", c.NetworkData.Text)
	add("user_data_volume", c.UserDataVolume)
	add("delivery", string(c.delivery()))
	if spec.DNS != nil {
		add("dns_servers", spec.DNS.Servers...)
		add("dns_search", spec.DNS.Search...)
	}
	for i, n := range spec.Networks {
		add(networkAttribute(i, "mtu"), numberOrNone(n.MTU))
	}
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func (r Record) sameCloudInit(spec Spec) bool {
	if revision := spec.CloudInit.Revision; revision != "" && r.Revision != "" {
		return revision == r.Revision
	}
	return r.digest(spec) == r.CloudInit
}

// Outdated tells whether the node was built from another template or cloud-init than its spec names.
func (n *Node) Outdated() bool {
	return n.Spec.Template != n.Record.Template || !n.Record.sameCloudInit(n.Spec)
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
func (n *Node) kubernetes(region string) rollout.Node {
	return rollout.Node{Name: n.Spec.KubernetesName(), UUID: n.UUID, ProviderID: addons.ProviderID(region, n.ID)}
}
