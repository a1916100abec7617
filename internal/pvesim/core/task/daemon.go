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

// DaemonCall is one call at a daemon, queued or being handled.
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
	call, done := j.Runner.daemons[h].enter(limit), make(chan struct{})
	j.DaemonCall = call
	j.Background.Go(func() {
		defer close(done)
		<-call.admitted
		j.Lock()
		defer j.Unlock()
		defer call.leave()
		handle()
	})
	j.Unlock()
	select {
	case <-done:
	case <-call.timedOut:
	case <-time.After(max(ProxyLimit, j.Scaled(ProxyLimit))): // A real guest or web server keeps the handler waiting.
		j.Lock()
		call.timeOut()
		j.Unlock()
	}
	j.Lock()
	return call.TimedOut()
}

func (d *daemon) enter(limit time.Duration) *DaemonCall {
	call := &DaemonCall{daemon: d, now: d.clock, deadline: d.clock + limit, admitted: make(chan struct{}), timedOut: make(chan struct{})}
	if d.busy < daemonWorkers {
		d.busy++
		close(call.admitted)
	} else {
		d.queue = append(d.queue, call)
	}
	return call
}

// leave hands the worker to the call that has waited longest.
func (call *DaemonCall) leave() {
	d := call.daemon
	if len(d.queue) == 0 {
		d.busy--
		return
	}
	for _, waiting := range d.queue {
		waiting.CountWait(max(call.now-waiting.now, 0))
	}
	close(d.queue[0].admitted)
	d.queue = slices.Delete(d.queue, 0, 1)
}

// CountWait counts a wait. A job that is no call has no DaemonCall, and no limit.
func (call *DaemonCall) CountWait(wait time.Duration) {
	if call == nil {
		return
	}
	call.now += wait
	call.daemon.clock = max(call.daemon.clock, call.now)
	if call.now > call.deadline {
		call.timeOut()
	}
}

func (call *DaemonCall) timeOut() {
	if !call.TimedOut() {
		close(call.timedOut)
	}
}

func (call *DaemonCall) TimedOut() bool {
	select {
	case <-call.timedOut:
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
