package cluster

import (
	"cmp"
	"time"
)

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
