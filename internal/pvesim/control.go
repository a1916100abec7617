package pvesim

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/acl"
)

var hostSwitch = regexp.MustCompile(`^POST /sim/hosts/([^/]+)/(down|up)$`)

// control serves what the Proxmox API cannot express. It asks for no credentials.
func (s *Server) control(r *http.Request) error {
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
		return notImplemented(r.Method, r.URL.Path)
	}
	return s.SetHostDown(match[1], match[2] == "down")
}

func (s *Server) setCCMDown(down bool) error {
	cluster, playsCCM := s.options.Observer.(interface{ SetCCMDown(bool) })
	if !playsCCM {
		return fail("There is no CCM without Kubernetes. Start pvesim with -kubernetes.")
	}
	cluster.SetCCMDown(down)
	return nil
}

// SetHostDown cuts a host's power, or brings it back and starts its VMs that have onboot set and
// are not under HA.
func (s *Server) SetHostDown(name string, down bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, err := s.findHost(name)
	if err != nil || h.Down == down {
		return err
	}
	s.publishIfLive()
	if h.Down = down; down {
		s.crash(h)
		return nil
	}
	h.booted = time.Now()
	for _, id := range sortedKeys(s.vms) {
		if v := s.vms[id]; v != nil && v.host == h && v.config.flag("onboot") && !v.config.flag("template") && !s.ha.manages(v.sid()) {
			s.systemJob(h).fork("qmstart", strconv.Itoa(id), starting(id, false))
		}
	}
	return nil
}

// HostDown tells whether a host is without power.
func (s *Server) HostDown(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, err := s.findHost(name)
	return err == nil && h.Down
}

// ExpireFigures makes the hosts that are down seem to have been so for long.
func (s *Server) ExpireFigures() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.hosts {
		h.failed = time.Time{}
	}
}

// PowerOffGuest is a guest that powers itself off.
func (s *Server) PowerOffGuest(vmid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.vms[vmid]; v != nil {
		s.powerOff(v)
	}
}

func (s *Server) crash(h *host) {
	h.failed = time.Now()
	for _, t := range s.tasks {
		if t.host == h {
			t.stop(errKilled)
		}
	}
	for _, v := range s.vms {
		if v.host == h {
			s.powerOff(v)
		}
	}
}

// Upgrade takes the cluster to release 9. Roles lose the privileges that it does not know. HA groups
// become rules at once if all hosts are up, and else when they are.
func (s *Server) Upgrade() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release, s.access.Release = 9, 9
	for name, privileges := range s.access.Roles {
		s.access.Roles[name] = slices.DeleteFunc(privileges, func(p string) bool { return !acl.IsPrivilege(s.release, p) })
	}
	s.migrateGroups()
}

// Unlock does what `qm unlock` does for root on the VM's host.
func (s *Server) Unlock(vmid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.vms[vmid]; v != nil {
		delete(v.config, "lock")
	}
}

// MoveConfigFile does what root does by moving a guest's file to another host's folder in /etc/pve/nodes.
func (s *Server) MoveConfigFile(vmid int, host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v, to := s.vms[vmid], s.hostNamed(host); v != nil && to != nil {
		v.host = to
	}
}
