// Package task runs requests and tasks as Proxmox does: on a host, as a user, under locks, and on pvedaemon's few workers.
package task

import (
	"context"
	"errors"
	"fmt"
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
