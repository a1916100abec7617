// Package control does to a simulated cluster what no API call can: it cuts power, upgrades hosts and steers guests.
package control

import (
	"net/http"
	"regexp"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/access"
	"terraform-provider-pve/internal/pvesim/proxmox/ceph"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/resources"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/power"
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
