// Package cluster holds the hosts, the release, the users and the clock, and the one mutex that guards every subject.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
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
	TempDir    string            // a temporary directory
	// Lifetime ends when the simulator closes, which then waits for background.
	Lifetime   context.Context
	Background sync.WaitGroup
	Changed    chan struct{} // closed and replaced whenever a waiter should look again
	lastPID    int
}

// New makes the hosts of a world, with their files below scratch.
func New(lifetime context.Context, options world.Options, scratch string) (*Cluster, error) {
	w := options.World
	if w.Release != 8 && w.Release != 9 {
		return nil, fmt.Errorf("release must be 8 or 9, not %d", w.Release)
	}
	if len(w.Hosts) == 0 {
		return nil, errors.New("a world needs at least one host")
	}
	s := &Cluster{
		Options: options, Release: w.Release, Access: acl.New(w.Release), Datacenter: map[string]string{},
		TempDir: scratch, Lifetime: lifetime, Changed: make(chan struct{}), lastPID: 1000,
	}
	maps.Copy(s.Datacenter, w.Options)
	for _, h := range w.Hosts {
		h.Root = cmp.Or(h.Root, filepath.Join(scratch, "hosts", h.Name))
		if err := os.MkdirAll(h.Root, 0o755); err != nil {
			return nil, err
		}
		s.Hosts = append(s.Hosts, &Host{Host: h, BootedAt: time.Now().Add(-time.Hour)})
	}
	return s, nil
}

// Releases are the versions whose behaviour is modelled.
var Releases = map[int]struct{ Release, Version, RepoID, Qemu string }{
	8: {"8.4", "8.4.21", "2606ac850d46da29", "9.2.0"},
	9: {"9.2", "9.2.11", "14a22df35955d97d", "10.0.2"},
}

func (s *Cluster) MACPrefix() string { return cmp.Or(s.Datacenter["mac_prefix"], "BC:24:11") }

func (s *Cluster) FindPool(id string) (*acl.Pool, error) {
	if pool := s.Access.Pools[id]; pool != nil {
		return pool, nil
	}
	return nil, reply.Fail("pool '%s' does not exist", id)
}

func (s *Cluster) NextPID() int {
	s.lastPID++
	return s.lastPID
}

func (s *Cluster) RandomMAC() string {
	mac := strings.TrimSuffix(s.MACPrefix(), ":")
	for random := uuid.New(); len(mac) < len("00:00:00:00:00:00"); {
		mac += fmt.Sprintf(":%02X", random[len(mac)/3])
	}
	return mac
}
