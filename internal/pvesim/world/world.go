// Package world is the plain data that a simulator starts from.
package world

import (
	"os/exec"
	"time"
)

// World is the cluster that a Server starts with. It is plain data, which Start never changes.
type World struct {
	Release int // 8 or 9
	// ClusterName is empty for a lone host that belongs to no cluster.
	ClusterName string
	// StatsInterval is how often hosts publish what /cluster/resources reports late: a guest's
	// name, status, template flag and sizes. Zero publishes every change at once.
	StatsInterval time.Duration
	// TimeScale multiplies Proxmox's own fixed waits: lock timeouts, the delay of a 401, the agent's
	// ping and a shutdown's timeout. Zero means 1.
	TimeScale float64
	// UnscaledExpiry exempts from TimeScale the minutes after which a dead host's metrics expire and
	// a local HA manager goes idle. See ExpireFigures.
	UnscaledExpiry bool
	// Options is datacenter.cfg, such as "next-id": "lower=200,upper=300".
	Options map[string]string
	// Guests is how a guest behaves unless SetGuestBehaviour names it.
	Guests      GuestBehaviour
	Hosts       []Host
	Storages    []Storage
	VMs         []VM
	Containers  []Container
	Pools       []Pool
	Users       []User
	Roles       map[string][]string // beyond the built-in ones
	ACL         []ACLEntry
	PCIMappings []PCIMapping
	Ceph        *Ceph // nil where Ceph is not installed
}

// Host is one Proxmox machine.
type Host struct {
	Name      string
	Address   string
	CPUs      int
	MemoryMiB int
	// Root is the directory that stands for the host's "/". When empty, Start makes a temporary one.
	Root         string
	Down         bool
	NoKVM        bool // the CPU lacks hardware virtualisation
	Bridges      []Bridge
	SearchDomain string
	NameServers  []string
}

// Bridge is a Linux bridge of a host.
type Bridge struct {
	Name      string
	CIDR      string
	Gateway   string
	MTU       int
	VLANAware bool
}

// Storage is one entry of storage.cfg, and what it holds.
type Storage struct {
	ID      string
	Type    string // dir, lvmthin, lvm, rbd, zfspool, nfs or cephfs
	Content []string
	// Path is the mount point of a file storage. For nfs and cephfs it defaults to /mnt/pve/ID.
	Path string
	// Shared is implied for rbd, nfs and cephfs.
	Shared   bool
	Hosts    []string // empty means all
	Disabled bool
	SizeGiB  int // zero means 2048
	// Settings holds further keys of storage.cfg, such as pool, vgname or content-dirs.
	Settings map[string]string
	Volumes  []Volume
}

// Volume is something that a storage holds at the start. The disks of World.VMs need no entry.
type Volume struct {
	// Name is the volume id without the storage: "vm-9999-pvc-a", "import/a.qcow2", "snippets/a.yaml".
	Name string
	// Host is where the volume lies on a storage that is not shared. Empty means on every host.
	Host      string
	SizeBytes int64 // as a guest would see it; defaults to the length of Data
	Data      []byte
}

// VM is a QEMU guest or template.
type VM struct {
	ID   int
	Host string
	// Config is the VM's config file, "template" and "lock" included. The disks that it names are
	// created with their size= option.
	Config  map[string]string
	Running bool
}

// Container is an LXC guest. It takes a VMID and memory, and is listed; nothing else can be done to it.
type Container struct {
	ID        int
	Host      string
	Name      string
	MemoryMiB int
	Running   bool
}

// Pool is a resource pool.
type Pool struct {
	ID       string
	Comment  string
	VMs      []int
	Storages []string
}

// User is an account. Start adds root@pam and its token "admin" when they are missing.
type User struct {
	ID       string // name@realm
	Password string // root@pam gets a random one when empty
	Tokens   []Token
}

// Token is an API token of a User.
type Token struct {
	Name                string
	Secret              string // random when empty; see Server.Token
	PrivilegeSeparation bool
}

// ACLEntry grants a role on a path.
type ACLEntry struct {
	Path        string
	Subject     string // a user id, a token id (user@realm!name) or @group
	Role        string
	NoPropagate bool
}

// PCIMapping is a cluster-wide name for PCI devices.
type PCIMapping struct {
	ID       string
	DeviceID string              // vendor:device, such as 10de:2236
	Devices  map[string][]string // by host: PCI addresses, such as 0000:01:00.0
}

// Ceph is the Ceph cluster that the hosts run, with a monitor on each of the first three.
type Ceph struct {
	FSID string
	// PublicNetwork is ceph.conf's value. Proxmox's wizard leaves a host's bits in it.
	PublicNetwork string
	// Pools are RBD pools that exist at the start.
	Pools []string
	// Command, when set, makes every call act on a real Ceph through the ceph and rbd programs, and
	// FSID and Pools are ignored. That Ceph needs no manager. Like Proxmox's, it must have
	// mon_allow_pool_delete set.
	Command func(program string, args ...string) *exec.Cmd
}

// GuestBehaviour makes a guest misbehave.
type GuestBehaviour struct {
	NoAgent, IgnoresShutdown, NeverBoots bool
	// Interfaces replaces what the agent reports; ExtraInterfaces is added to it.
	Interfaces, ExtraInterfaces []Interface
	Bootstrap                   BootstrapBehaviour
}

// Interface is a network interface as the guest agent reports it.
type Interface struct {
	Name      string
	MAC       string
	Addresses []string // CIDRs
}

// BootstrapBehaviour is how far the provider's bootstrap gets in a guest whose first-boot data
// carries it. With the zero value it succeeds at once.
type BootstrapBehaviour struct {
	// Failure is the cause with which it gives up. It then runs again only at the next boot.
	Failure string
	// Running keeps it at work until the behaviour is changed.
	Running bool
	// BeforeAgent tells that it has not installed the guest agent, and Registers that it has got as
	// far as starting the kubelet.
	BeforeAgent, Registers bool
	// Log is the last lines that it has printed.
	Log []string
}

func (b BootstrapBehaviour) Succeeded() bool { return b.Failure == "" && !b.Running }

func (b BootstrapBehaviour) StartsKubelet() bool { return b.Succeeded() || b.Registers }
