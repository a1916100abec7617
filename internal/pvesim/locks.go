package pvesim

import (
	"fmt"
	"time"
)

const lockTimeout = 10 * time.Second

// lock is a flock on one host, or a lock of the cluster file system.
type lock struct {
	holders   int
	exclusive bool
}

// locked runs f under a lock, and returns timedOut when the lock cannot be had.
func (j *job) locked(name string, exclusive bool, timeout time.Duration, timedOut error, f func() error) error {
	l := j.locks[name]
	if l == nil {
		l = &lock{}
		j.locks[name] = l
	}
	free := func() bool { return l.holders == 0 || (!exclusive && !l.exclusive) }
	if !free() {
		j.log("trying to acquire lock...")
		if ok, err := j.until(timeout, free); !ok {
			return firstError(err, timedOut)
		}
		j.log(" OK")
	}
	l.holders, l.exclusive = l.holders+1, exclusive
	defer func() {
		l.holders--
		j.notify()
	}()
	return f()
}

func (j *job) flock(path string, exclusive bool, timeout time.Duration, f func() error) error {
	return j.locked(j.host.Name+":"+path, exclusive, timeout, fail("can't lock file '%s' - got timeout", path), f)
}

func (j *job) clusterLock(id string, f func() error) error {
	return j.locked(id, true, lockTimeout, fail("cfs-lock '%s' error: got lock request timeout", id), f)
}

func vmLockFile(id int) string { return fmt.Sprintf("/var/lock/qemu-server/lock-%d.conf", id) }

func (j *job) lockVM(id int, f func() error) error {
	return j.flock(vmLockFile(id), true, lockTimeout, f)
}

// lockStorage guards allocating and freeing, which take a small share of a task's time.
func (j *job) lockStorage(st *storage, f func() error) error {
	slow := func() error {
		if err := j.pause(j.options.TaskTime / 100); err != nil {
			return err
		}
		return f()
	}
	if st.shared() {
		return j.clusterLock("storage-"+st.id, slow)
	}
	return j.flock("/var/lock/pve-manager/pve-storage-"+st.id, true, lockTimeout, slow)
}
