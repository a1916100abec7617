// Package cluster holds the hosts, the release, the users and the clock, and the one mutex that guards every subject.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/world"
)

// Cluster is what every subject needs: the hosts, the release, who may do what, and the time.
//
// Its mutex guards the state of all subjects. Handlers and tasks run with it held and give it up only while
// they wait or start a task, so whatever they read before that may have changed after it, unless a Proxmox
// lock protects it.
type Cluster struct {
	sync.Mutex
	Options    world.Options
	Release    int
	Hosts      []*Host
	Access     *acl.Config
	Datacenter map[string]string // datacenter.cfg
	TempDir    string            // removed when the simulator closes
	// Lifetime ends when the simulator closes, which then waits for Background.
	Lifetime   context.Context
	Background sync.WaitGroup
	Changed    chan struct{} // closed and replaced whenever a waiter should look again
	lastPID    int
}

// New makes the hosts of a world, with their files below tempDir.
func New(lifetime context.Context, options world.Options, tempDir string) (*Cluster, error) {
	w := options.World
	if w.Release != 8 && w.Release != 9 {
		return nil, fmt.Errorf("release must be 8 or 9, not %d", w.Release)
	}
	if len(w.Hosts) == 0 {
		return nil, errors.New("a world needs at least one host")
	}
	c := &Cluster{
		Options: options, Release: w.Release, Access: acl.New(w.Release), Datacenter: map[string]string{},
		TempDir: tempDir, Lifetime: lifetime, Changed: make(chan struct{}), lastPID: 1000,
	}
	maps.Copy(c.Datacenter, w.Options)
	for _, h := range w.Hosts {
		h.Root = cmp.Or(h.Root, filepath.Join(tempDir, "hosts", h.Name))
		if err := os.MkdirAll(h.Root, 0o755); err != nil {
			return nil, err
		}
		c.Hosts = append(c.Hosts, &Host{Host: h, BootedAt: time.Now().Add(-time.Hour)})
	}
	return c, nil
}

// Releases are the versions whose behaviour is modelled.
var Releases = map[int]struct{ Release, Version, RepoID, QEMU string }{
	8: {"8.4", "8.4.21", "2606ac850d46da29", "9.2.0"},
	9: {"9.2", "9.2.11", "14a22df35955d97d", "10.0.2"},
}

func (c *Cluster) MACPrefix() string { return cmp.Or(c.Datacenter["mac_prefix"], "BC:24:11") }

func (c *Cluster) FindPool(id string) (*acl.Pool, error) {
	if pool := c.Access.Pools[id]; pool != nil {
		return pool, nil
	}
	return nil, reply.Fail("pool '%s' does not exist", id)
}

func (c *Cluster) NextPID() int {
	c.lastPID++
	return c.lastPID
}

// RandomMAC overwrites the start of a random address with the prefix, which may end inside a byte.
func (c *Cluster) RandomMAC() string {
	random := uuid.New()
	return strings.ToUpper(c.MACPrefix() + net.HardwareAddr(random[:6]).String()[len(c.MACPrefix()):])
}

func (c *Cluster) Quorate() bool {
	up := 0
	for _, h := range c.Hosts {
		up += reply.Bit(!h.Down)
	}
	return 2*up > len(c.Hosts)
}

type Host struct {
	world.Host
	BootedAt, FailedAt time.Time
	VNets              []string // the SDN bridges that it really has
}

func (c *Cluster) HostNamed(name string) *Host {
	for _, h := range c.Hosts {
		if h.Name == name {
			return h
		}
	}
	return nil
}

func (c *Cluster) FindHost(name string) (*Host, error) {
	if h := c.HostNamed(name); h != nil {
		return h, nil
	}
	return nil, reply.Fail("no such cluster node '%s'", name)
}

func (h *Host) Memory() int64 { return int64(h.MemoryMiB) * param.MiB }

func (h *Host) Uptime() int { return int(time.Since(h.BootedAt).Seconds()) }

const MetricsLifetime = 5 * time.Minute

// HasMetrics is true of a host that is up, or whose last metrics have not yet expired.
func (c *Cluster) HasMetrics(h *Host) bool {
	return !h.Down || !c.Expired(h.FailedAt, MetricsLifetime)
}

// LocalPath is where a path of the host really lies. It cannot lead out of the host's root.
func (h *Host) LocalPath(path string) string { return filepath.Join(h.Root, filepath.Clean("/"+path)) }

func (h *Host) HasBridge(name string) bool {
	return slices.Contains(h.VNets, name) || slices.ContainsFunc(h.Bridges, func(b world.Bridge) bool { return b.Name == name && !b.Unapplied })
}

// Bridge returns one of the host's plain bridges, which is zero if there is none.
func (h *Host) Bridge(name string) world.Bridge {
	if i := slices.IndexFunc(h.Bridges, func(b world.Bridge) bool { return b.Name == name }); i >= 0 {
		return h.Bridges[i]
	}
	return world.Bridge{}
}

// Notify wakes whoever is in Job.WaitUntil.
func (c *Cluster) Notify() {
	close(c.Changed)
	c.Changed = make(chan struct{})
}

// RunLater runs f with the cluster locked after a delay, unless the server closes first.
func (c *Cluster) RunLater(delay time.Duration, f func()) {
	c.Background.Go(func() {
		select {
		case <-time.After(delay):
			c.Lock()
			defer c.Unlock()
			f()
		case <-c.Lifetime.Done():
		}
	})
}

// Scaled applies World.TimeScale to one of Proxmox's fixed waits.
func (c *Cluster) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * cmp.Or(c.Options.World.TimeScale, 1))
}

func (c *Cluster) Unscaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) / cmp.Or(c.Options.World.TimeScale, 1))
}

// Expired tells whether a lifetime that began at since is over.
func (c *Cluster) Expired(since time.Time, lifetime time.Duration) bool {
	if !c.Options.World.UnscaledExpiry {
		lifetime = c.Scaled(lifetime)
	}
	return time.Since(since) >= lifetime
}
