// Package replication keeps and checks replication jobs, and runs every one in each round of the scheduler.
package replication

import (
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

type Service struct {
	Storages *storage.Registry
	VMs      *vm.Registry

	jobs map[string]param.Section // by id
	// scheduled tells that a round is due.
	scheduled bool
}

func New(storages *storage.Registry, vms *vm.Registry) *Service {
	return &Service{Storages: storages, VMs: vms, jobs: map[string]param.Section{}}
}

const schedulerRound = time.Minute

var (
	replicationID      = param.Match(`[1-9][0-9]{2,8}-\d{1,9}`)
	replicationOptions = param.Set{
		"target": param.Node.Required(), "source": param.Node, "schedule": param.String.MaxLength(128), "rate": param.Number.Min(1),
		"comment": param.String.MaxLength(4096), "disable": param.Bool, "remove_job": param.Enum("local", "full"),
	}
)

func (s *Service) Routes() []api.Route {
	const jobs = "/cluster/replication"
	replicate := func(c *api.Call) error {
		if c.Release < 9 {
			return c.Require("/storage", "Datastore.Allocate")
		}
		return c.Require(acl.VMPath(replicatedGuest(c.Text("id"))), "VM.Replicate")
	}
	return []api.Route{
		api.On("GET "+jobs, nil, nil, func(c *api.Call) (any, error) { return s.listReplication(c, false), nil }),
		api.On("POST "+jobs, replicationOptions.With(param.Set{
			"id": replicationID.Required(), "type": param.Enum("local").Required(),
		}), replicate, s.createReplication),
		api.On("DELETE "+jobs+"/{id}", param.Set{"force": param.Bool, "keep": param.Bool}, replicate, s.deleteReplication),
		api.On("GET "+api.NodePath+"/replication", param.Set{"guest": param.VMID}, nil, func(c *api.Call) (any, error) { return s.listReplication(c, true), nil }),
	}
}

func replicatedGuest(jobID string) int {
	guest, _, _ := strings.Cut(jobID, "-")
	return param.Atoi(guest)
}

func (s *Service) JobsOf(vmid int) []string {
	return slices.DeleteFunc(param.SortedKeys(s.jobs), func(id string) bool { return replicatedGuest(id) != vmid })
}

func (s *Service) ReplicatesTo(vmid int, target string) bool {
	return slices.ContainsFunc(s.JobsOf(vmid), func(id string) bool { return s.jobs[id]["target"] == target })
}

func (s *Service) listReplication(c *api.Call, ofHost bool) []reply.Object {
	list := []reply.Object{}
	for _, id := range param.SortedKeys(s.jobs) {
		guest := replicatedGuest(id)
		filteredOut := (ofHost && s.VMs.Local(c.Job, guest) == nil) || (c.Has("guest") && c.Number("guest") != guest)
		if filteredOut || !c.May(acl.VMPath(guest), "VM.Audit") {
			continue
		}
		o := reply.Object{"id": id, "type": "local", "guest": guest, "jobnum": param.Atoi(id[strings.Index(id, "-")+1:])}
		s.jobs[id].AddTo(o, replicationOptions)
		if ofHost {
			maps.Copy(o, reply.Object{"vmtype": "qemu", "last_sync": 0, "last_try": 0, "fail_count": 0, "next_sync": time.Now().Add(schedulerRound).Unix()})
		}
		list = append(list, o)
	}
	return list
}

func (s *Service) createReplication(c *api.Call) (any, error) {
	id, target := c.Text("id"), c.Text("target")
	v := s.VMs.ByID[replicatedGuest(id)]
	switch {
	case v == nil:
		return nil, reply.Fail("Guest '%d' does not exist.", replicatedGuest(id))
	case c.HostNamed(target) == nil:
		return nil, reply.Fail("Target '%s' does not exist.", target)
	case c.Has("source") && c.Text("source") != v.Host.Name:
		return nil, reply.Fail("Source '%s' does not match current node of guest '%d' (%s)", c.Text("source"), v.ID, v.Host.Name)
	case target == v.Host.Name:
		return nil, reply.Fail("Source and target must not be identical")
	}
	switch err := s.checkReplicable(v); {
	case err != nil:
		return nil, err
	case s.jobs[id] != nil:
		return nil, reply.Fail("replication job '%s' already exists", id)
	case s.ReplicatesTo(v.ID, target):
		return nil, reply.Fail("replication job for guest '%d' to target 'local/%s' already exists", v.ID, target)
	}
	s.jobs[id] = c.Given(replicationOptions)
	s.jobs[id]["source"] = v.Host.Name
	s.schedule()
	return nil, nil
}

// checkReplicable wants ZFS under every local disk of the VM's own, and one such disk at least.
func (s *Service) checkReplicable(v *vm.VM) error {
	err := reply.Fail("No replicatable volumes found")
	for _, d := range v.Config.Volumes() {
		switch ref, own := s.VMs.OwnedVolume(v, d); {
		case !own || !d.IsDisk() || ref.Shared() || d.Values["replicate"] == "0":
		case ref.Kind != "zfspool":
			return reply.Fail("missing replicate feature on volume '%s'", d.File())
		default:
			err = nil
		}
	}
	return err
}

func (s *Service) CheckReplicatedDrives(vmid int, values qemuconf.Config) error {
	for _, d := range values.Disks() {
		id, _, _ := strings.Cut(d.File(), ":")
		switch st := s.Storages.ByID[id]; {
		case d.Values["replicate"] == "0" || len(s.JobsOf(vmid)) == 0:
		case !d.Managed():
			return reply.Fail("cannot add non-managed/pass-through volume to a replicated VM")
		case st != nil && st.Kind != "zfspool" && !st.Shared():
			return reply.Fail("cannot add non-replicatable volume to a replicated VM")
		}
	}
	return nil
}

// deleteReplication only marks the job, unless forced. It keeps its guest from being destroyed until the scheduler has run.
func (s *Service) deleteReplication(c *api.Call) (any, error) {
	id := c.Text("id")
	switch entry := s.jobs[id]; {
	case c.Flag("force") && c.Flag("keep"):
		return nil, reply.BadParam("keep", "conflicts with parameter 'force'")
	case c.Flag("force"):
		delete(s.jobs, id)
	case entry == nil:
		return nil, reply.Fail("no such job '%s'", id)
	default:
		if entry["remove_job"] = "full"; c.Flag("keep") {
			entry["remove_job"] = "local"
		}
	}
	return nil, nil
}

// Reverse points the job for a guest's new host at its old one.
func (s *Service) Reverse(vmid int, from, to string) {
	for _, id := range s.JobsOf(vmid) {
		if entry := s.jobs[id]; entry["target"] == to {
			entry["target"] = from
		}
		s.jobs[id]["source"] = to
	}
}

func (s *Service) RemoveJobsOf(vmid int) {
	maps.DeleteFunc(s.jobs, func(id string, _ param.Section) bool { return replicatedGuest(id) == vmid })
}
