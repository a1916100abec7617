package cluster

import (
	"path/filepath"
	"slices"
	"time"

	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/world"
)

func (s *Cluster) Quorate() bool {
	up := 0
	for _, h := range s.Hosts {
		up += reply.Bit(!h.Down)
	}
	return 2*up > len(s.Hosts)
}

type Host struct {
	world.Host
	BootedAt, FailedAt time.Time
	VNets              []string // the SDN bridges that it really has
}

func (s *Cluster) HostNamed(name string) *Host {
	for _, h := range s.Hosts {
		if h.Name == name {
			return h
		}
	}
	return nil
}

func (s *Cluster) FindHost(name string) (*Host, error) {
	if h := s.HostNamed(name); h != nil {
		return h, nil
	}
	return nil, reply.Fail("no such cluster node '%s'", name)
}

func (h *Host) Memory() int64 { return int64(h.MemoryMiB) * conf.MiB }

func (h *Host) Uptime() int { return int(time.Since(h.BootedAt).Seconds()) }

const MetricsLifetime = 5 * time.Minute

// HasMetrics is true of a host that is up, or whose last figures have not yet expired.
func (s *Cluster) HasMetrics(h *Host) bool {
	return !h.Down || !s.Expired(h.FailedAt, MetricsLifetime)
}

// LocalPath is where a path of the host really lies. It cannot lead out of the host's root.
func (h *Host) LocalPath(path string) string { return filepath.Join(h.Root, filepath.Clean("/"+path)) }

func (h *Host) HasBridge(name string) bool {
	return slices.Contains(h.VNets, name) || slices.ContainsFunc(h.Bridges, func(b world.Bridge) bool { return b.Name == name })
}
