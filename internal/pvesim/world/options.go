package world

import (
	"io"
	"time"

	"terraform-provider-pve/internal/pvesim/guest"
)

// DefaultHADelay stands for the ten seconds between two rounds of Proxmox's HA services.
const DefaultHADelay = 300 * time.Millisecond

// Options configures a Server.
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
