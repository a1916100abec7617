// Package control does to a simulated cluster what no API call can: it cuts power, upgrades hosts and steers guests.
package control

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/hostshell"
	"terraform-provider-pve/internal/pvesim/proxmox/access"
	"terraform-provider-pve/internal/pvesim/proxmox/ceph"
	"terraform-provider-pve/internal/pvesim/proxmox/ceph/cephsim"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/resources"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/power"
	"terraform-provider-pve/internal/pvesim/world"
)

// Controls does what no API call can. Each method locks the cluster itself.
type Controls struct {
	Cluster   *cluster.Cluster
	Boot      *boot.Service
	Ceph      *ceph.Service
	HAManager *ha.Manager
	HA        *ha.State
	Power     *power.Service
	Resources *resources.Service
	Tasks     *task.Runner
	SDN       *sdn.State
	Tickets   *access.Tickets
	VMs       *vm.Registry
}

var hostSwitch = regexp.MustCompile(`^POST /sim/hosts/([^/]+)/(down|up)$`)

// Serve serves what the Proxmox API cannot express. It asks for no credentials.
func (s *Controls) Serve(r *http.Request) error {
	request := r.Method + " " + r.URL.Path
	switch request {
	case "POST /sim/upgrade":
		s.Upgrade()
		return nil
	case "POST /sim/ccm/down":
		return s.setCCMDown(true)
	case "POST /sim/ccm/up":
		return s.setCCMDown(false)
	}
	match := hostSwitch.FindStringSubmatch(request)
	if match == nil {
		return reply.NotImplemented(r.Method, r.URL.Path)
	}
	return s.SetHostDown(match[1], match[2] == "down")
}

func (s *Controls) setCCMDown(down bool) error {
	kubernetes, playsCCM := s.Cluster.Options.Observer.(interface{ SetCCMDown(bool) })
	if !playsCCM {
		return reply.Fail("There is no CCM without Kubernetes. Start pvesim with -kubernetes.")
	}
	kubernetes.SetCCMDown(down)
	return nil
}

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
	for _, id := range param.SortedKeys(s.VMs.ByID) {
		if v := s.VMs.ByID[id]; v != nil && v.Host == h && v.Config.Flag("onboot") && !v.Config.Flag("template") && !s.HA.Manages(v.SID()) {
			s.Tasks.SystemJob(h).Fork("qmstart", strconv.Itoa(id), s.Power.StartTask(id, false))
		}
	}
	return nil
}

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

// SetGuestBehaviour applies from now on to every VM of that name, also one that does not exist yet.
func (s *Controls) SetGuestBehaviour(vmName string, b world.GuestBehaviour) {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	s.Boot.SetBehaviour(vmName, b)
}

func (s *Controls) PowerOffGuest(vmid int) {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	if v := s.VMs.ByID[vmid]; v != nil {
		s.Boot.PowerOff(v)
	}
}

// Unlock does what `qm unlock` does for root on the VM's host.
func (s *Controls) Unlock(vmid int) {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	if v := s.VMs.ByID[vmid]; v != nil {
		delete(v.Config, "lock")
	}
}

// MoveConfigFile does what root does by moving a guest's file to another host's folder in /etc/pve/nodes.
func (s *Controls) MoveConfigFile(vmid int, host string) {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	if v, to := s.VMs.ByID[vmid], s.Cluster.HostNamed(host); v != nil && to != nil {
		v.Host = to
	}
}

// Guest returns what a VM booted with. It reports false until the guest is up.
func (s *Controls) Guest(vmid int) (guest.VM, bool) {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	v := s.VMs.ByID[vmid]
	if v == nil || v.Process == nil || !v.Process.Booted {
		return guest.VM{}, false
	}
	return v.Process.Guest, true
}

func (s *Controls) Frozen(vmid int) bool {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	v := s.VMs.ByID[vmid]
	return v != nil && v.Process != nil && v.Process.Frozen
}
