// Package spec describes a node as its configuration does, and works out the Proxmox settings that give a VM
// that shape. It makes no request. In parameters, have is what a VM or a template has and want what is to be written.
//
// Read spec.go first. attributes.go has the table of the settings that change in place, one row each.
// hardware.go and cloudinit.go have what is written before a first boot.
package spec

import (
	"cmp"
	"fmt"
	"math"

	"terraform-provider-pve/internal/cluster/nodemeta"
	"terraform-provider-pve/internal/pve/firewall"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
)

// Node is a node as the configuration describes it. A zero or nil field is unset.
type Node struct {
	Name        string
	Template    string
	LinkedClone bool
	ID          int
	IDRange     *placement.IDRange

	Hosts             []string
	OvercommitPercent int64

	Settings
	DNS       *DNS
	CloudInit CloudInit
	WaitFor   WaitFor
	Rollout   Rollout
	Firewall  *firewall.Policy
	Metadata  nodemeta.Metadata
	// LayoutUndecided tells that a plan cannot yet see all of GuestLayout.
	LayoutUndecided bool
}

// Settings is the part of a Node that an update keeps applying to the VM after its creation.
type Settings struct {
	Cluster, NodeName string
	ClusterID         string
	Role              mark.Role
	SpreadGroup       string
	// GuestAddress is the first NIC's, where Proxmox is not told of it.
	GuestAddress string
	// OwnKubernetes tells that the resource itself names a way to reach its cluster.
	OwnKubernetes bool
	Bootstrap     Bootstrap

	Attributes
	Layout

	Pool        string
	Description *string
	Started     bool
}

// Rollout says which changes may take the node down.
type Rollout struct {
	Reboot, Rebuild, Upgrade, Replace bool
	// HoldVersion tells that the user has turned Upgrade off. Nothing then installs a new version, not even a rebuild.
	HoldVersion bool
	// MaxUnavailable is 0 if the node has no rollout attribute.
	MaxUnavailable int
}

// WithoutRolls is for an update whose plan announced none. What has become due since waits for the next plan.
func (r Rollout) WithoutRolls() Rollout {
	r.Reboot, r.Rebuild, r.Upgrade = false, false, false
	return r
}

// Bootstrap says what a node's user data installs. The zero value leaves all that to the guest.
type Bootstrap struct {
	Distribution, Version string
	// JoinOnly keeps a control plane from ever starting a cluster.
	JoinOnly bool
}

// Layout is a node's disks and NICs. They can grow or be added to, but moving one takes a new node.
type Layout struct {
	DiskMiB   int64               `json:"disk_mib,omitempty"`
	Storage   string              `json:"storage,omitempty"`
	DataDisks map[string]DataDisk `json:"data_disks,omitempty"`
	Networks  []Network           `json:"networks,omitempty"`
}

// DataDisk is an empty disk that belongs to the VM and outlives a rebuild.
type DataDisk struct {
	SizeMiB int64  `json:"size_mib"`
	Storage string `json:"storage,omitempty"`
	// MountPath is empty for a disk that the guest is to leave alone. FSType is what a blank one gets.
	MountPath string `json:"mount_path,omitempty"`
	FSType    string `json:"fstype,omitempty"`
}

// Network is one NIC. After Normalize an empty address means none.
type Network struct {
	Bridge      string `json:"bridge,omitempty"`
	VLAN        int    `json:"vlan,omitempty"`
	MTU         int    `json:"mtu,omitempty"`
	MAC         string `json:"mac,omitempty"`
	Address     string `json:"address,omitempty"`
	Gateway     string `json:"gateway,omitempty"`
	IPv6Address string `json:"ipv6_address,omitempty"`
	IPv6Gateway string `json:"ipv6_gateway,omitempty"`
	// NoDefaultRoute marks a side network, which gives the node no route, name server or address of its own.
	NoDefaultRoute bool `json:"no_default_route,omitempty"`
}

// DNS is the guest's resolver. A nil list is unset, and an empty one means none.
type DNS struct{ Servers, Search []string }

// CloudInit is the configuration of the seed: the cloud-init data that a node's first boot is given.
type CloudInit struct {
	Username                          string
	SSHKeys                           []string
	UserData, VendorData, NetworkData Document
	UserDataVolume                    string
	Delivery                          Delivery
	Storage                           string
	Revision                          string
	// RevisionInputs is what Revision was made from, by the names that the user knows.
	RevisionInputs map[string]string
	// Undecided tells that a plan cannot yet see whether any of this has changed.
	Undecided bool
	// NeedsSeed is set by Normalize, where the rest of the spec rules Proxmox's own drive out.
	NeedsSeed bool
	// KeptDisks are the data disks that the node mounted before the rebuild that this seed is for.
	KeptDisks []string
}

// Document is a cloud-init file, with the attribute that it came from.
type Document struct{ Attribute, Text string }

// WaitFor is what a start waits for. The zero value waits a short while for an address.
type WaitFor string

// What can be waited for.
const (
	WaitRunning WaitFor = "running"
	WaitAddress WaitFor = "address"
	WaitAgent   WaitFor = "agent"
	WaitNode    WaitFor = "node"
)

// Delivery is how custom cloud-init data reaches the guest.
type Delivery string

// The deliveries. ByProxmox is its own cloud-init drive, for a node that needs no more.
const (
	ByProxmox Delivery = ""
	ByDisk    Delivery = "disk"
	BySnippet Delivery = "snippet"
)

func (s Node) KubernetesName() string { return cmp.Or(s.NodeName, s.Name) }

// Group is the spread group, whose nodes are kept on different hosts where possible.
func (s Settings) Group() string { return cmp.Or(s.SpreadGroup, string(s.Role)) }

// MiB converts a size in GiB, rounding up.
func MiB(gib float64) int64 { return int64(math.Ceil(gib * 1024)) }

// GiB converts a size in MiB exactly.
func GiB(mib int64) float64 { return float64(mib) / 1024 }

// SeedSerial is the serial of the cloud-init disk, and so no data disk's name.
const SeedSerial = "cidata"

// The CSI driver fills scsi1 to scsi29, so our own disks are VirtIO block devices.
const (
	FirstDataSlot = 1
	LastDataSlot  = 14
	SeedSlot      = "virtio15"
)

// MaxDataDisks is how many slots there are for data disks.
const MaxDataDisks = LastDataSlot - FirstDataSlot + 1

// DataDiskAttribute is the path of a data disk's attribute, for an error.
func DataDiskAttribute(name, field string) string {
	return fmt.Sprintf("data_disks[%q].%s", name, field)
}

// FirstBootstrapRole is the role that a new VM's mark begins with.
func (s Settings) FirstBootstrapRole() mark.BootstrapRole {
	if s.StartsInOrder() {
		return mark.NotSeeded
	}
	return ""
}

// MayInitialise tells that the node could be the one to initialise its cluster in this run.
func (s Settings) MayInitialise() bool {
	return s.StartsInOrder() && s.Started && !s.Bootstrap.JoinOnly
}

// KeepingSizesOf fills in from before the sizes and the storage that are unset, and so stay as they are.
func (s Settings) KeepingSizesOf(before Settings) Settings {
	for _, attribute := range attributes {
		attribute.keep(&s.Attributes, before.Attributes)
	}
	s.DiskMiB, s.Storage = cmp.Or(s.DiskMiB, before.DiskMiB), cmp.Or(s.Storage, before.Storage)
	return s
}

// ResettingRemoved makes an attribute that was just removed from the configuration go back to its default.
func (s Settings) ResettingRemoved(before Settings) Settings {
	for _, attribute := range attributes {
		attribute.reset(&s.Attributes, before.Attributes)
	}
	if s.Description == nil && before.Description != nil {
		s.Description = new("")
	}
	return s
}

func (s Settings) ClusterRef() mark.Cluster { return mark.Cluster{Name: s.Cluster, ID: s.ClusterID} }

// UpdateMark returns a mark brought up to date with the spec.
func (s Node) UpdateMark(m mark.Node) mark.Node {
	m.Cluster, m.Name, m.Role, m.Group = s.Cluster, s.Name, s.Role, s.Group()
	m.ClusterID, m.OwnKubernetes, m.Stopped, m.NodeName = s.ClusterID, s.OwnKubernetes, !s.Started, s.NodeName
	m.GuestAddress = s.GuestAddress
	m.Firewall = m.Firewall || s.Firewall != nil
	return m
}

// StartsInOrder tells that the node is a control plane whose start package join arranges.
func (s Settings) StartsInOrder() bool {
	return s.Role == mark.ControlPlane && s.Bootstrap.Distribution != ""
}
