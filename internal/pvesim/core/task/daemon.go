package task

import (
	"slices"
	"time"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

const (
	daemonWorkers = 3
	// ProxyLimit is how long pveproxy waits for pvedaemon, or for another host.
	ProxyLimit = 30 * time.Second
)

// daemon is a host's pvedaemon. Each of its workers handles one call at a time, and the other calls queue.
//
// It counts Proxmox's fixed waits at their full length on a clock of its own, so neither
// World.TimeScale nor a busy machine changes which call runs out of time.
type daemon struct {
	busy  int
	queue []*DaemonCall
	clock time.Duration
	// lastTask is the newest task that a call started here.
	lastTask *Task
}

// DaemonCall is one call's stay at a daemon.
type DaemonCall struct {
	daemon        *daemon
	now, deadline time.Duration // on the daemon's clock
	admitted      chan struct{}
	// timedOut is closed when pveproxy stops waiting. The daemon does not notice, and goes on.
	timedOut chan struct{}
}

// InDaemon runs a handler on a worker of a host's daemon, and waits for it as long as pveproxy does.
// After a timeout the handler still runs.
func (j *Job) InDaemon(h *cluster.Host, limit time.Duration, handle func()) (timedOut bool) {
	if j.Runner.daemons[h] == nil {
		j.Runner.daemons[h] = &daemon{}
	}
	v, done := j.Runner.daemons[h].enter(limit), make(chan struct{})
	j.DaemonCall = v
	j.Background.Go(func() {
		defer close(done)
		<-v.admitted
		j.Lock()
		defer j.Unlock()
		defer v.leave()
		handle()
	})
	j.Unlock()
	select {
	case <-done:
	case <-v.timedOut:
	case <-time.After(max(ProxyLimit, j.Scaled(ProxyLimit))): // A real guest or web server keeps the handler waiting.
		j.Lock()
		v.timeOut()
		j.Unlock()
	}
	j.Lock()
	return v.TimedOut()
}

func (d *daemon) enter(limit time.Duration) *DaemonCall {
	v := &DaemonCall{daemon: d, now: d.clock, deadline: d.clock + limit, admitted: make(chan struct{}), timedOut: make(chan struct{})}
	if d.busy < daemonWorkers {
		d.busy++
		close(v.admitted)
	} else {
		d.queue = append(d.queue, v)
	}
	return v
}

// leave hands the worker to the call that has waited longest.
func (v *DaemonCall) leave() {
	d := v.daemon
	if len(d.queue) == 0 {
		d.busy--
		return
	}
	for _, waiting := range d.queue {
		waiting.CountWait(max(v.now-waiting.now, 0))
	}
	close(d.queue[0].admitted)
	d.queue = slices.Delete(d.queue, 0, 1)
}

// CountWait counts a wait. A job that is no call has no visit, and no limit.
func (v *DaemonCall) CountWait(wait time.Duration) {
	if v == nil {
		return
	}
	v.now += wait
	v.daemon.clock = max(v.daemon.clock, v.now)
	if v.now > v.deadline {
		v.timeOut()
	}
}

func (v *DaemonCall) timeOut() {
	if !v.TimedOut() {
		close(v.timedOut)
	}
}

func (v *DaemonCall) TimedOut() bool {
	select {
	case <-v.timedOut:
		return true
	default:
		return false
	}
}

const ErrNoWorker = reply.Failure("got no worker upid - start worker failed")

// workerLossInterval gives the rate at which Proxmox lost workers when ten short tasks started at once: 6 in 200.
const workerLossInterval = 33

// losesWorker tells whether the end of another task interrupts pvedaemon while it reads a new
// worker's id. That takes tasks that overlap, so a client that waits for each before it starts the next is never hit.
func (j *Job) losesWorker() bool {
	if j.DaemonCall == nil {
		return false
	}
	if last := j.DaemonCall.daemon.lastTask; last == nil || last.SeenEnded {
		return false
	}
	j.Runner.overlaps++
	return j.Runner.overlaps%workerLossInterval == 0
}
