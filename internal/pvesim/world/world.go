// Package world is the plain data that a simulator starts from.
package world

import (
	"fmt"
	"io"
	"os/exec"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/guest"
)

// DefaultHADelay stands for the ten seconds between two rounds of Proxmox's HA services.
const DefaultHADelay = 300 * time.Millisecond

type Options struct {
	World World
	// Latency delays every reply, TaskTime is how long a task runs, and BootTime is how long a
	// started guest takes to answer. With no TaskTime, a task that meets no lock has ended by the
	// time its UPID is returned.
	Latency, TaskTime, BootTime time.Duration
	// HADelay is the time between two rounds of the HA services; zero means DefaultHADelay. The manager
	// takes a request in one round, and the host acts on it in the next.
	HADelay time.Duration
	// RequestLog receives a JSON line for each request.
	RequestLog io.Writer
	// Observer is called with the cluster locked, so it must not call the Server.
	Observer guest.Observer
	// Hypervisor, when set, boots each VM for real from the bytes of its disks. Power and guest agent
	// calls reach that guest; pausing it and snapshots of its running disks are still only simulated.
	Hypervisor guest.Hypervisor
	// SchemaDir holds the published schemas, pve-8.*.json and pve-9.*.json; see SchemaViolations.
	SchemaDir string
	// TempDir receives the hosts' files. Empty means the system's.
	TempDir string
}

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
	USBMappings []USBMapping
	DirMappings []DirMapping
	Ceph        *Ceph // nil where Ceph is not installed
}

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

type Bridge struct {
	Name      string
	CIDR      string
	Gateway   string
	MTU       int
	VLANAware bool
	// VLANs is bridge-vids. Empty means all.
	VLANs string
	// PortMTU is that of its one port, which it takes unless it has its own. HostOnly leaves it without a port.
	PortMTU  int
	HostOnly bool
	// Unapplied tells that it is only in the host's pending configuration.
	Unapplied bool
}

// Storage is one entry of storage.cfg, and what it holds.
type Storage struct {
	ID      string
	Type    string // one of Proxmox's, drbd for LINSTOR, or custom for any plugin with names of its own
	Content []string
	// Path is the mount point of a file storage. For nfs and cephfs it defaults to /mnt/pve/ID.
	Path string
	// Shared is implied for the types that are on the network.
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

type Token struct {
	Name                string
	Secret              string // random when empty; see Server.Token
	PrivilegeSeparation bool
}

type ACLEntry struct {
	Path        string
	Subject     string // a user id, a token id (user@realm!name) or @group
	Role        string
	NoPropagate bool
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
	// BlocksCommands turns the agent's exec and file calls off, as Red Hat's family does.
	BlocksCommands bool
	Upgrade        guest.UpgradeBehaviour
}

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

const AdminToken = "admin"

func Default(release, hosts, hostMemoryGiB int) World {
	w := World{
		Release:       release,
		ClusterName:   "pve-dc1",
		StatsInterval: 10 * time.Second,
		Storages: []Storage{
			{ID: "local", Type: "dir", Path: "/var/lib/vz", Content: []string{"iso", "import", "snippets"}},
			{ID: "local-lvm", Type: "lvmthin", Content: []string{"images", "rootdir"},
				Settings: map[string]string{"vgname": "pve", "thinpool": "data"}},
			{ID: "ceph-vm", Type: "rbd", Content: []string{"images", "rootdir"}, SizeGiB: 16384,
				Settings: map[string]string{"pool": "ceph-vm", "krbd": "0"}},
		},
		VMs: []VM{
			cloudTemplate(9000, "ubuntu-cloudinit", "local-lvm"),
			cloudTemplate(9001, "ubuntu-shared", "ceph-vm"),
			{ID: 9002, Host: "pve1", Config: map[string]string{
				"name": "ubuntu-bare", "template": "1", "scsi0": "local-lvm:base-9002-disk-0,size=3584M",
			}},
		},
		Users: []User{{ID: acl.Root, Tokens: []Token{{Name: AdminToken}}}},
		Ceph:  &Ceph{FSID: "7c1d3f0a-52be-4e69-9a47-0d8b6e21c5f3", PublicNetwork: "192.0.2.11/24", Pools: []string{"ceph-vm"}},
	}
	for i := 1; i <= hosts; i++ {
		address := fmt.Sprintf("192.0.2.%d", 10+i)
		w.Hosts = append(w.Hosts, Host{
			Name: fmt.Sprintf("pve%d", i), Address: address, CPUs: 64, MemoryMiB: hostMemoryGiB * 1024,
			Bridges:      []Bridge{{Name: "vmbr0", CIDR: address + "/24", Gateway: "192.0.2.1", VLANAware: true}},
			SearchDomain: "example.test", NameServers: []string{"192.0.2.1"},
		})
	}
	return w
}

func cloudTemplate(id int, name, storage string) VM {
	return VM{ID: id, Host: "pve1", Config: map[string]string{
		"name": name, "template": "1", "ostype": "l26", "cores": "2", "memory": "2048",
		"scsihw": "virtio-scsi-single", "boot": "order=scsi0",
		"scsi0":   fmt.Sprintf("%s:base-%d-disk-0,size=3584M", storage, id),
		"ide2":    fmt.Sprintf("%s:vm-%d-cloudinit,media=cdrom", storage, id),
		"net0":    fmt.Sprintf("virtio=BC:24:11:00:%02X:%02X,bridge=vmbr0", id>>8, id&0xff),
		"smbios1": fmt.Sprintf("uuid=5f1c0e52-7b0a-4c56-9d3e-%012d", id),
		"vmgenid": fmt.Sprintf("a47d2b90-31c8-4e0f-8a65-%012d", id),
	}}
}
