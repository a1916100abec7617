package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

// ReplicationJob copies a guest's ZFS disks to one other host at intervals.
type ReplicationJob struct {
	ID                 string
	source, target     string
	Disabled, Removing bool
}

// Target is the host that the job copies to while its guest is on host. Proxmox turns a job round only at its
// next run after HA has recovered the guest on the job's target.
func (j ReplicationJob) Target(host string) string {
	if j.target == host {
		return cmp.Or(j.source, j.target)
	}
	return j.target
}

// ReplicationJobs returns the jobs of each guest that the caller may audit.
func (c *Client) ReplicationJobs(ctx context.Context) (map[int][]ReplicationJob, error) {
	var rows []struct {
		ID, Source, Target Text
		Guest              Int
		Disable            Bool
		Remove             Text `json:"remove_job"`
	}
	err := c.Get(ctx, Path("cluster", "replication"), nil, &rows)
	jobs := map[int][]ReplicationJob{}
	for _, r := range rows {
		jobs[int(r.Guest)] = append(jobs[int(r.Guest)], ReplicationJob{string(r.ID), string(r.Source), string(r.Target), bool(r.Disable), r.Remove != ""})
	}
	return jobs, err
}

// EveryMinute is the shortest schedule that Proxmox runs.
const EveryMinute = "*/1"

// CreateReplicationJob adds a job, whose id is VMID-NUMBER. Its first run comes within a minute.
func (c *Client) CreateReplicationJob(ctx context.Context, id, target, comment string) error {
	params := url.Values{"id": {id}, "type": {"local"}, "target": {target}, "schedule": {EveryMinute}, "comment": {comment}}
	return c.Post(ctx, Path("cluster", "replication"), params, nil)
}

// replicaRemovalLimit is three rounds of Proxmox's scheduler.
const replicaRemovalLimit = 3 * time.Minute

// removeReplicas ends the jobs of a VM that is to be destroyed, and waits for Proxmox to delete the copies. A purge
// would drop the jobs and leave the copies, with the node's secrets. What cannot be removed gets a warning.
func (c *Client) removeReplicas(ctx context.Context, vm VM) error {
	all, err := c.ReplicationJobs(ctx)
	if err != nil {
		return err
	}
	left, began := all[vm.ID], time.Now()
	for _, job := range left {
		if !job.Removing && err == nil {
			err = c.Delete(ctx, Path("cluster", "replication", job.ID), nil, nil)
		}
	}
	if err == nil && len(left) > 0 {
		err = wait.Until(ctx, func(ctx context.Context) (bool, error) {
			all, err := c.ReplicationJobs(ctx)
			if left = all[vm.ID]; err == nil && len(left) > 0 && time.Since(began) > replicaRemovalLimit {
				return false, errStillReplicated
			}
			return len(left) == 0, err
		})
	}
	if !IsForbidden(err) && !errors.Is(err, errStillReplicated) {
		return err
	}
	var hosts []string
	for _, job := range left {
		hosts = append(hosts, job.Target(vm.Host))
	}
	problem.Warn(ctx, problem.New(fmt.Sprintf("Copies of the disks of VM %d are left on %s", vm.ID, strings.Join(hosts, ", ")),
		"%w\n\nFind them there with `pvesm list STORAGE --vmid %d`, and delete each with `pvesm free`.", err, vm.ID))
	return nil
}

var errStillReplicated = errors.New("its replication jobs did not end in time, as happens when their target is down")
