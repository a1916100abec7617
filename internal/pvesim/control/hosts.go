package control

import (
	"io"
	"slices"
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/hostshell"
	"terraform-provider-pve/internal/pvesim/proxmox/ceph/cephsim"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
)

// StepHA makes one round of the HA services now. With a long HADelay, it lets a test set their pace.
func (s *Controls) StepHA() {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	s.HAManager.Step()
}

// ExpireTickets makes every ticket issued so far invalid.
func (s *Controls) ExpireTickets() {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	s.Tickets.ExpireTickets()
}

// CephPoolInitialized reports whether "rbd pool init" has run on a pool of the in-memory Ceph.
func (s *Controls) CephPoolInitialized(pool string) bool {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	return s.Ceph.PoolInitialized(pool)
}

// RunCeph runs the ceph or rbd program as root on a host would.
func (s *Controls) RunCeph(program string, args ...string) cephsim.Result {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	return s.Ceph.Run(s.Tasks.SystemJob(s.Cluster.Hosts[0]), program, args...)
}

// InstallCeph makes the hosts' SSH servers answer ceph and rbd.
func (s *Controls) InstallCeph(shells *hostshell.Fleet) {
	for _, program := range []string{"ceph", "rbd"} {
		shells.Handle(program, func(call hostshell.Call) uint32 {
			result := s.RunCeph(program, call.Args...)
			_, _ = io.WriteString(call.Stdout, result.Stdout)
			_, _ = io.WriteString(call.Stderr, result.Stderr)
			return uint32(result.Exit)
		})
	}
}

// SetHostDown cuts a host's power, or brings it back and starts its VMs that have onboot set and
// are not under HA.
func (s *Controls) SetHostDown(name string, down bool) error {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	h, err := s.Cluster.FindHost(name)
	if err != nil || h.Down == down {
		return err
	}
	s.Resources.PublishIfLive()
	if h.Down = down; down {
		s.cutPower(h)
		return nil
	}
	h.BootedAt = time.Now()
	for _, id := range conf.SortedKeys(s.VMs.ByID) {
		if v := s.VMs.ByID[id]; v != nil && v.Host == h && v.Config.Flag("onboot") && !v.Config.Flag("template") && !s.HA.Manages(v.SID()) {
			s.Tasks.SystemJob(h).Fork("qmstart", strconv.Itoa(id), s.Power.StartTask(id, false))
		}
	}
	return nil
}

// HostDown tells whether a host is without power.
func (s *Controls) HostDown(name string) bool {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	h, err := s.Cluster.FindHost(name)
	return err == nil && h.Down
}

// ExpireFigures makes /cluster/resources drop the last metrics of the hosts that are down, as it does after minutes.
func (s *Controls) ExpireFigures() {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	for _, h := range s.Cluster.Hosts {
		h.FailedAt = time.Time{}
	}
}

func (s *Controls) cutPower(h *cluster.Host) {
	h.FailedAt = time.Now()
	for _, t := range s.Tasks.All {
		if t.Host == h {
			t.Stop(task.ErrKilled)
		}
	}
	for _, v := range s.VMs.ByID {
		if v.Host == h {
			s.Boot.PowerOff(v)
		}
	}
}

// Upgrade takes the cluster to release 9. Roles lose the privileges that it does not know. HA groups
// become rules at once if all hosts are up, and else when they are.
func (s *Controls) Upgrade() {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	s.Cluster.Release, s.Cluster.Access.Release = 9, 9
	for name, privileges := range s.Cluster.Access.Roles {
		s.Cluster.Access.Roles[name] = slices.DeleteFunc(privileges, func(p string) bool { return !acl.IsPrivilege(s.Cluster.Release, p) })
	}
	s.HAManager.MigrateGroups()
}

func (s *Controls) setReload(host string, behaviour sdn.ReloadBehaviour) error {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	return s.SDN.SetReload(host, behaviour)
}

// FailNetworkReload makes a host's reloads fail. It keeps the bridges that it has, and reports other VNets as "error".
func (s *Controls) FailNetworkReload(host string) error { return s.setReload(host, sdn.ReloadFails) }

// StallNetworkReload keeps applies from reaching a host, which then reports every VNet as "pending".
func (s *Controls) StallNetworkReload(host string) error {
	return s.setReload(host, sdn.ReloadStalls)
}

// MendNetworkReload lets a host's reloads work again, and reloads it if it is up.
func (s *Controls) MendNetworkReload(host string) error { return s.setReload(host, sdn.ReloadWorks) }
