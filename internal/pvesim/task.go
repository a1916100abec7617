package pvesim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// task is a worker process.
type task struct {
	upid, kind, id, user string
	host                 *host
	pid, pstart          int
	started, ended       time.Time
	exitStatus           string // empty while it runs
	lines                []string
	warnings             int
	stop                 context.CancelCauseFunc
	underway             chan struct{} // closed when it first waits, or ends
	blocked, worked      bool
	seenEnded            bool // a client has been told
}

const (
	errInterrupted = failure("received interrupt")
	errKilled      = failure("unexpected status")
)

// fork starts a task and returns once it has ended or had to wait for something.
func (j *job) fork(kind, id string, body func(*job) error) *task {
	if j.losesWorker() {
		j.workerLost = true
		return &task{exitStatus: errNoWorker.Error()}
	}
	t := &task{
		kind: kind, id: id, user: j.user, host: j.host, pid: j.nextPID(), started: time.Now(),
		pstart: int(time.Since(j.host.booted) / (10 * time.Millisecond)), underway: make(chan struct{}),
	}
	t.upid = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:", t.host.Name, t.pid, t.pstart, t.started.Unix(), kind, id, t.user)
	worker := &job{Server: j.Server, host: j.host, user: j.user, task: t}
	if j.task == nil {
		worker.fault = j.fault
	}
	worker.ctx, t.stop = context.WithCancelCause(j.lifetime)
	j.tasks, j.forked = append(j.tasks, t), true
	if j.visit != nil {
		j.visit.daemon.lastTask = t
	}
	j.background.Go(func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		worker.finish(worker.runTask(body))
	})
	j.mu.Unlock()
	<-t.underway
	j.mu.Lock()
	return t
}

// vmTask is fork for a handler that answers with the UPID of a task on its VM.
func (c *call) vmTask(kind string, body func(*job) error) (any, error) {
	return c.fork(kind, c.text("vmid"), body).upid, nil
}

func (s *Server) nextPID() int {
	s.lastPID++
	return s.lastPID
}

// startupShare is the part of a task's time that passes before it does anything. Races live there.
const startupShare = 10

func (j *job) runTask(body func(*job) error) error {
	if err := j.hold(j.fault.HoldTask); err != nil {
		return err
	}
	if err := j.pause(j.options.TaskTime / startupShare); err != nil {
		return err
	}
	if err := body(j); err != nil {
		return err
	}
	return j.work()
}

// work is where a task spends its time, and where faults strike. A body calls it with its locks
// held and before its change is complete; only the first call counts.
func (j *job) work() error {
	if j.task == nil || j.task.worked {
		return nil
	}
	j.task.worked = true
	if err := j.hold(j.fault.HoldTaskMidway); err != nil {
		return err
	}
	if err := j.pause(j.options.TaskTime - j.options.TaskTime/startupShare); err != nil {
		return err
	}
	if j.fault.KillTask {
		j.task.stop(errKilled)
		return errKilled
	}
	if j.fault.FailTask != "" {
		return failure(j.fault.FailTask)
	}
	for _, warning := range j.fault.TaskWarnings {
		j.warn("%s", warning)
	}
	return nil
}

// killed reports whether the task died with its host, and so cleans nothing up.
func (j *job) killed() bool { return errors.Is(context.Cause(j.ctx), errKilled) }

func (j *job) finish(err error) {
	t := j.task
	switch {
	case j.killed():
		t.exitStatus = errKilled.Error()
	case err != nil:
		t.exitStatus = strings.Join(strings.Fields(err.Error()), " ")
		if j.fault.FailTask != "" && t.worked {
			t.exitStatus = j.fault.FailTask
		}
		j.log("TASK ERROR: %s", t.exitStatus)
	case t.warnings > 0:
		t.exitStatus = fmt.Sprintf("WARNINGS: %d", t.warnings)
		j.log("TASK %s", t.exitStatus)
	default:
		t.exitStatus = "OK"
		j.log("TASK OK")
	}
	t.ended = time.Now()
	t.stop(nil)
	if !t.blocked {
		close(t.underway)
	}
	j.notify()
}

func (t *task) done() bool { return t.exitStatus != "" }

// outcome is ok, warning, error or unknown.
func (t *task) outcome() string {
	switch {
	case t.exitStatus == "OK":
		return "ok"
	case strings.HasPrefix(t.exitStatus, "WARNINGS: "):
		return "warning"
	case !t.done() || t.exitStatus == errKilled.Error():
		return "unknown"
	}
	return "error"
}

func (j *job) log(format string, args ...any) {
	if j.task != nil {
		j.task.lines = append(j.task.lines, strings.Split(fmt.Sprintf(format, args...), "\n")...)
	}
}

func (j *job) warn(format string, args ...any) {
	if j.task != nil {
		j.task.warnings++
		j.log("WARN: %s", fmt.Sprintf(format, args...))
	}
}

// awaitTask answers null when the task succeeds in time, its failure, or else its UPID.
func (c *call) awaitTask(t *task, seconds int, failurePrefix string) (any, error) {
	if seconds == 0 {
		return t.upid, nil
	}
	if ended, err := c.until(time.Duration(seconds)*time.Second, t.done); !ended {
		return t.upid, err
	}
	t.seenEnded = true
	if outcome := t.outcome(); outcome != "ok" && outcome != "warning" {
		return nil, fail("%s%s", failurePrefix, t.exitStatus)
	}
	return nil, nil
}
