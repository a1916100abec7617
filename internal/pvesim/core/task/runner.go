package task

import (
	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/fault"
)

// Runner holds the tasks of all hosts, with the locks and the daemons that they share.
type Runner struct {
	Cluster *cluster.Cluster

	All      []*Task // the oldest first
	locks    map[string]*lock
	daemons  map[*cluster.Host]*daemon
	overlaps int // calls that started a task beside another
}

// NewRunner starts with no tasks.
func NewRunner(c *cluster.Cluster) *Runner {
	return &Runner{Cluster: c, locks: map[string]*lock{}, daemons: map[*cluster.Host]*daemon{}}
}

// SystemJob acts as the host's own services do.
func (s *Runner) SystemJob(h *cluster.Host) *Job {
	return &Job{Cluster: s.Cluster, Runner: s, Context: s.Cluster.Lifetime, Host: h, User: acl.Root}
}

// RequestJob has no host and no user until the router has found them.
func (s *Runner) RequestJob(f fault.Fault) *Job {
	return &Job{Cluster: s.Cluster, Runner: s, Context: s.Cluster.Lifetime, fault: f}
}
