package control

import (
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/world"
)

// SetGuestBehaviour applies from now on to every VM of that name, also one that does not exist yet.
func (s *Controls) SetGuestBehaviour(vmName string, b world.GuestBehaviour) {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	s.Boot.SetBehaviour(vmName, b)
}

// PowerOffGuest is a guest that powers itself off.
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

// Frozen reports whether a guest's file systems are frozen.
func (s *Controls) Frozen(vmid int) bool {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	v := s.VMs.ByID[vmid]
	return v != nil && v.Process != nil && v.Process.Frozen
}
