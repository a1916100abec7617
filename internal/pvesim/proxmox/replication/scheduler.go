package replication

import (
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
)

// schedule keeps a round due for as long as there are jobs.
func (s *Service) schedule() {
	if s.scheduled || len(s.jobs) == 0 {
		return
	}
	s.scheduled = true
	c := s.Storages.Cluster
	c.RunLater(c.Scaled(schedulerRound), func() {
		s.scheduled = false
		s.runJobs()
		s.schedule()
	})
}

func (s *Service) runJobs() {
	for _, id := range param.SortedKeys(s.jobs) {
		job, v := s.jobs[id], s.VMs.ByID[replicatedGuest(id)]
		if v == nil || v.Host.Down {
			continue
		}
		if job["source"] != v.Host.Name { // HA has recovered it.
			s.Reverse(v.ID, job["source"], v.Host.Name)
		}
		switch target := s.Storages.Cluster.HostNamed(job["target"]); {
		case job["remove_job"] == "local":
			delete(s.jobs, id)
		case target.Down:
		case job["remove_job"] == "full":
			s.dropReplicas(v, target)
			delete(s.jobs, id)
		case !job.Flag("disable"):
			s.dropReplicas(v, target)
			s.copyDisks(v, target)
		}
	}
}

func (s *Service) dropReplicas(v *vm.VM, target *cluster.Host) {
	for _, st := range s.Storages.ByID {
		for _, ref := range st.List(target) {
			if st.Kind == "zfspool" && ref.Owner == v.ID && target != v.Host {
				ref.Discard(target)
			}
		}
	}
}

func (s *Service) copyDisks(v *vm.VM, target *cluster.Host) {
	for _, d := range v.Config.Volumes() {
		if ref, own := s.VMs.OwnedVolume(v, d); own && !d.IsCloudInit() && ref.Kind == "zfspool" && d.Values["replicate"] != "0" && ref.CheckEnabled(target) == nil {
			ref.Replicate(v.Host, target)
		}
	}
}
