package ha

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// onZFS tells whether the VM has a disk that only a replication job can bring to other hosts.
func (r *reconciler) onZFS(v vm) bool {
	return slices.ContainsFunc(v.settings.Drives(), func(d proxmox.Drive) bool { return r.replicable(v, d) })
}

// replicable tells whether the VM's jobs copy a disk. They leave out what it does not own, such as a CSI volume.
func (r *reconciler) replicable(v vm, d proxmox.Drive) bool {
	storage, _ := r.listing.Storage(d.Storage(), "")
	flag := d.Properties.Get("replicate")
	return storage.Replicates() && d.Owner() == v.ID && !d.IsCloudInit() && (flag == "" || proxmox.Enabled(flag))
}

// readJobs makes no request for a group on shared storage.
func (r *reconciler) readJobs(ctx context.Context) (err error) {
	if slices.ContainsFunc(r.vms, r.onZFS) {
		r.jobs, err = r.api.ReplicationJobs(ctx)
	}
	return err
}

func (r *reconciler) jobTo(v vm, host string) (proxmox.ReplicationJob, bool) {
	i := slices.IndexFunc(r.jobs[v.ID], func(job proxmox.ReplicationJob) bool { return job.Target(v.Host) == host })
	if i < 0 {
		return proxmox.ReplicationJob{}, false
	}
	return r.jobs[v.ID][i], true
}

// newJob is a job that an allowed host lacks, under an id that is free.
type newJob struct{ id, host string }

func (r *reconciler) missingJobs(v vm) (missing []newJob) {
	if !r.onZFS(v) {
		return nil
	}
	number := 0
	id := func() string { return fmt.Sprintf("%d-%d", v.ID, number) }
	for _, host := range r.hosts {
		lacksStorage := slices.ContainsFunc(v.settings.Drives(), func(d proxmox.Drive) bool {
			_, has := r.listing.Storage(d.Storage(), host)
			return !has && r.replicable(v, d)
		})
		if _, exists := r.jobTo(v, host); exists || host == v.Host || lacksStorage {
			continue
		}
		for slices.ContainsFunc(r.jobs[v.ID], func(job proxmox.ReplicationJob) bool { return job.ID == id() }) {
			number++
		}
		missing = append(missing, newJob{id(), host})
		number++
	}
	return missing
}

// replicationSteps only add. A job is of use without HA too, so it stays until its VM is destroyed.
func (r *reconciler) replicationSteps() (steps []step) {
	if !r.Want.Replicate {
		return nil
	}
	for _, v := range r.vms {
		for _, job := range r.missingJobs(v) {
			steps = append(steps, step{fmt.Sprintf("%s%d to %s", replicateVM, v.ID, job.host), func(ctx context.Context) error {
				return r.api.CreateReplicationJob(ctx, job.id, job.host, "Made by Terraform for the HA group "+r.Want.Name)
			}})
		}
	}
	return steps
}

const replicateVM = "replicate VM "

// AddsJobs tells whether the writes of a plan include a replication job.
func AddsJobs(writes []string) bool {
	return slices.ContainsFunc(writes, func(what string) bool { return strings.HasPrefix(what, replicateVM) })
}

// checkReplication wants a job that runs to each other host, for a VM on ZFS.
func (c *startCheck) checkReplication() {
	if !c.onZFS(c.vm) {
		return
	}
	if missing := c.missingJobs(c.vm); len(missing) > 0 && !c.Want.Replicate {
		var hosts, commands []string
		for _, job := range missing {
			hosts = append(hosts, job.host)
			commands = append(commands, fmt.Sprintf("`pvesr create-local-job %s %s --schedule '%s'`", job.id, job.host, proxmox.EveryMinute))
		}
		c.obstacles = append(c.obstacles, obstacle{hosts, "Its disks are on ZFS, which is local to " + c.vm.Host +
			", and no replication job copies them there. Set replicate = true, run " + strings.Join(commands, " and ") + ", set hosts to those that have a copy"})
	}
	for _, host := range c.others {
		switch job, _ := c.jobTo(c.vm, host); {
		case job.Removing:
			c.obstacles = append(c.obstacles, obstacle{[]string{host}, "Its replication job " + job.ID + " is being removed. Apply again once it has gone"})
		case job.Disabled:
			c.obstacles = append(c.obstacles, obstacle{[]string{host}, "Its replication job " + job.ID + " is disabled. Run `pvesr enable " + job.ID + "`"})
		}
	}
}

func (r *reconciler) adviseOnReplication(ctx context.Context) {
	if slices.ContainsFunc(r.vms, func(v vm) bool { return r.onZFS(v) && r.isJoining(v.ID) }) || r.Want.Replicate && r.Want.Pending > 0 {
		problem.Warn(ctx, problem.At("vm_ids", "HA recovers the VMs of "+r.Want.Name+" from replicas",
			"ZFS is replicated at intervals, so a recovered VM has lost what it wrote since the last run. An etcd member may then refuse to start, "+
				"and has to be replaced. The guide on high availability says more."))
	}
}
