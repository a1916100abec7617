package task

import (
	"time"

	"terraform-provider-pve/internal/pvesim/core/reply"
)

const LockTimeout = 10 * time.Second

// lock is a flock on one host, or a lock of the cluster file system.
type lock struct {
	holders   int
	exclusive bool
}

// withLock runs f under a lock, and returns timedOut when the lock cannot be had.
func (j *Job) withLock(name string, exclusive bool, timeout time.Duration, timedOut error, f func() error) error {
	l := j.Runner.locks[name]
	if l == nil {
		l = &lock{}
		j.Runner.locks[name] = l
	}
	free := func() bool { return l.holders == 0 || (!exclusive && !l.exclusive) }
	if !free() {
		j.Log("trying to acquire lock...")
		if ok, err := j.WaitUntil(timeout, free); !ok {
			return reply.FirstError(err, timedOut)
		}
		j.Log(" OK")
	}
	l.holders, l.exclusive = l.holders+1, exclusive
	defer func() {
		l.holders--
		j.Notify()
	}()
	return f()
}

func (j *Job) Flock(path string, exclusive bool, timeout time.Duration, f func() error) error {
	return j.withLock(j.Host.Name+":"+path, exclusive, timeout, reply.Fail("can't lock file '%s' - got timeout", path), f)
}

func (j *Job) ClusterLock(id string, f func() error) error {
	return j.withLock(id, true, LockTimeout, reply.Fail("cfs-lock '%s' error: got lock request timeout", id), f)
}
