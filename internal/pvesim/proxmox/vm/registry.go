package vm

import (
	"fmt"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// Registry holds every guest of the cluster.
type Registry struct {
	ByID map[int]*VM // containers too, as they share the ids
}

// NewRegistry starts with no guests.
func NewRegistry() *Registry {
	return &Registry{ByID: map[int]*VM{}}
}

func (s *Registry) BySID(sid string) *VM {
	_, id, _ := strings.Cut(sid, ":")
	return s.ByID[conf.Atoi(id)]
}

func LockFile(id int) string { return fmt.Sprintf("/var/lock/qemu-server/lock-%d.conf", id) }

func Lock(j *task.Job, id int, f func() error) error {
	return j.Flock(LockFile(id), true, task.LockTimeout, f)
}

func (s *Registry) Add(id int, h *cluster.Host, c qemuconf.Config) *VM {
	s.ByID[id] = &VM{ID: id, Host: h, Config: c, Pending: qemuconf.Config{}, PendingDeletes: map[string]bool{}, Snapshots: map[string]qemuconf.Config{}}
	return s.ByID[id]
}

// Local is nil also for a VM of another host: a host reads only its own config files.
func (s *Registry) Local(j *task.Job, id int) *VM {
	if v := s.ByID[id]; v != nil && v.Host == j.Host && !v.Container {
		return v
	}
	return nil
}

func (s *Registry) Load(j *task.Job, id int) (*VM, error) {
	if v := s.Local(j, id); v != nil {
		return v, nil
	}
	return nil, reply.Fail("Configuration file 'nodes/%s/qemu-server/%d.conf' does not exist", j.Host.Name, id)
}

// Probe is Load in the words of the code that first looks for the VM's process.
func (s *Registry) Probe(j *task.Job, id int) (*VM, error) {
	if v := s.Local(j, id); v != nil {
		return v, nil
	}
	return nil, reply.Fail("unable to find configuration file for VM %d on node '%s'", id, j.Host.Name)
}

// WithLock runs f on a VM under its flock.
func (s *Registry) WithLock(j *task.Job, id int, f func(*VM) error) error {
	return Lock(j, id, func() error {
		v, err := s.Load(j, id)
		if err != nil {
			return err
		}
		return f(v)
	})
}

// Handler loads the VM that the path names.
func (s *Registry) Handler(handle func(*api.Call, *VM) (any, error)) api.Handler {
	return func(c *api.Call) (any, error) {
		v, err := s.Load(c.Job, c.VMID())
		if err != nil {
			return nil, err
		}
		return handle(c, v)
	}
}
