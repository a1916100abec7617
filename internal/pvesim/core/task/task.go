// Package task runs requests and tasks as Proxmox does: on a host, as a user, under locks, and on pvedaemon's few workers.
package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Task is a worker process.
type Task struct {
	UPID, Kind, ID, User string
	Host                 *cluster.Host
	PID, PStart          int
	Started, Ended       time.Time
	ExitStatus           string // empty while it runs
	Log                  []string
	warnings             int
	Stop                 context.CancelCauseFunc
	firstWait            chan struct{} // closed when it first waits, or ends
	blocked, worked      bool
	SeenEnded            bool // a client has been told
}

const (
	ErrInterrupted = reply.Failure("received interrupt")
	ErrKilled      = reply.Failure("unexpected status")
)

// Fork starts a task and returns once it has ended or had to wait for something.
func (j *Job) Fork(kind, id string, body func(*Job) error) *Task {
	if j.losesWorker() {
		j.WorkerLost = true
		return &Task{ExitStatus: ErrNoWorker.Error()}
	}
	t := &Task{
		Kind: kind, ID: id, User: j.User, Host: j.Host, PID: j.NextPID(), Started: time.Now(),
		PStart: int(time.Since(j.Host.BootedAt) / (10 * time.Millisecond)), firstWait: make(chan struct{}),
	}
	t.UPID = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:", t.Host.Name, t.PID, t.PStart, t.Started.Unix(), kind, id, t.User)
	worker := &Job{Cluster: j.Cluster, Runner: j.Runner, Host: j.Host, User: j.User, Task: t}
	if j.Task == nil {
		worker.fault = j.fault
	}
	worker.Context, t.Stop = context.WithCancelCause(j.Lifetime)
	j.Runner.All, j.StartedTask = append(j.Runner.All, t), true
	if j.DaemonCall != nil {
		j.DaemonCall.daemon.lastTask = t
	}
	j.Background.Go(func() {
		j.Lock()
		defer j.Unlock()
		worker.finish(worker.runTask(body))
	})
	j.Unlock()
	<-t.firstWait
	j.Lock()
	return t
}

// startupShare is the part of a task's time that passes before it does anything. Races live there.
const startupShare = 10

func (j *Job) runTask(body func(*Job) error) error {
	if err := j.WaitFor(j.fault.HoldTask); err != nil {
		return err
	}
	if err := j.Sleep(j.Options.TaskTime / startupShare); err != nil {
		return err
	}
	if err := body(j); err != nil {
		return err
	}
	return j.Work()
}

// Work is where a task spends its time, and where faults strike. A body calls it with its locks
// held and before its change is complete; only the first call counts.
func (j *Job) Work() error {
	if j.Task == nil || j.Task.worked {
		return nil
	}
	j.Task.worked = true
	if err := j.WaitFor(j.fault.HoldTaskMidway); err != nil {
		return err
	}
	if err := j.Sleep(j.Options.TaskTime - j.Options.TaskTime/startupShare); err != nil {
		return err
	}
	if j.fault.KillTask {
		j.Task.Stop(ErrKilled)
		return ErrKilled
	}
	if j.fault.FailTask != "" {
		return reply.Failure(j.fault.FailTask)
	}
	for _, warning := range j.fault.TaskWarnings {
		j.Warn("%s", warning)
	}
	return nil
}

// Killed reports whether the task died with its host, and so cleans nothing up.
func (j *Job) Killed() bool { return errors.Is(context.Cause(j.Context), ErrKilled) }

func (j *Job) finish(err error) {
	t := j.Task
	switch {
	case j.Killed():
		t.ExitStatus = ErrKilled.Error()
	case err != nil:
		t.ExitStatus = strings.Join(strings.Fields(err.Error()), " ")
		if j.fault.FailTask != "" && t.worked {
			t.ExitStatus = j.fault.FailTask
		}
		j.Log("TASK ERROR: %s", t.ExitStatus)
	case t.warnings > 0:
		t.ExitStatus = fmt.Sprintf("WARNINGS: %d", t.warnings)
		j.Log("TASK %s", t.ExitStatus)
	default:
		t.ExitStatus = "OK"
		j.Log("TASK OK")
	}
	t.Ended = time.Now()
	t.Stop(nil)
	if !t.blocked {
		close(t.firstWait)
	}
	j.Notify()
}

func (t *Task) Done() bool { return t.ExitStatus != "" }

// Outcome is ok, warning, error or unknown.
func (t *Task) Outcome() string {
	switch {
	case t.ExitStatus == "OK":
		return "ok"
	case strings.HasPrefix(t.ExitStatus, "WARNINGS: "):
		return "warning"
	case !t.Done() || t.ExitStatus == ErrKilled.Error():
		return "unknown"
	}
	return "error"
}

func (j *Job) Log(format string, args ...any) {
	if j.Task != nil {
		j.Task.Log = append(j.Task.Log, strings.Split(fmt.Sprintf(format, args...), "\n")...)
	}
}

func (j *Job) Warn(format string, args ...any) {
	if j.Task != nil {
		j.Task.warnings++
		j.Log("WARN: %s", fmt.Sprintf(format, args...))
	}
}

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
