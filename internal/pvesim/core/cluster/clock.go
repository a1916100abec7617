package cluster

import (
	"cmp"
	"time"
)

// Notify wakes whoever is in until.
func (s *Cluster) Notify() {
	close(s.Changed)
	s.Changed = make(chan struct{})
}

// RunLater runs f with the cluster locked after a delay, unless the server closes first.
func (s *Cluster) RunLater(delay time.Duration, f func()) {
	s.Background.Go(func() {
		select {
		case <-time.After(delay):
			s.Lock()
			defer s.Unlock()
			f()
		case <-s.Lifetime.Done():
		}
	})
}

// Scaled applies World.TimeScale to one of Proxmox's fixed waits.
func (s *Cluster) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * cmp.Or(s.Options.World.TimeScale, 1))
}

func (s *Cluster) Unscaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) / cmp.Or(s.Options.World.TimeScale, 1))
}

// Expired tells whether a lifetime that began at since is over.
func (s *Cluster) Expired(since time.Time, lifetime time.Duration) bool {
	if !s.Options.World.UnscaledExpiry {
		lifetime = s.Scaled(lifetime)
	}
	return time.Since(since) >= lifetime
}
