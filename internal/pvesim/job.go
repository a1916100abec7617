package pvesim

import (
	"context"
	"time"

	"terraform-provider-pve/internal/pvesim/acl"
)

// job is something that runs on a host as a user: a request or a task.
type job struct {
	*Server
	ctx   context.Context
	host  *host
	user  string // a user or token id
	task  *task  // nil in a request
	fault Fault

	visit *visit // nil outside a call that pvedaemon handles

	forked     bool // it has started a task
	workerLost bool // it has tried to, and the call fails whatever its handler returns
}

// systemJob acts as the host's own services do.
func (s *Server) systemJob(h *host) *job {
	return &job{Server: s, ctx: s.lifetime, host: h, user: acl.Root}
}

// notify wakes whoever is in until.
func (s *Server) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// block gives up the cluster's mutex until either channel is ready or the job is stopped.
func (j *job) block(event <-chan struct{}, timeout <-chan time.Time) (timedOut bool, err error) {
	if j.task != nil && !j.task.blocked {
		j.task.blocked = true
		close(j.task.underway)
	}
	j.mu.Unlock()
	select {
	case <-event:
	case <-timeout:
		timedOut = true
	case <-j.ctx.Done():
	}
	j.mu.Lock()
	return timedOut, context.Cause(j.ctx)
}

func (j *job) pause(d time.Duration) error {
	if d <= 0 {
		return nil
	}
	_, err := j.block(nil, time.After(d))
	return err
}

// hold waits for a channel to close. A nil channel holds nothing.
func (j *job) hold(release <-chan struct{}) error {
	if release == nil {
		return nil
	}
	_, err := j.block(release, nil)
	return err
}

// unlocked lets other requests through while slow work runs. The work must end with the job's context.
func (j *job) unlocked(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	_ = j.hold(done)
	<-done
}

// until waits for a condition, for at most one of Proxmox's fixed timeouts.
func (j *job) until(timeout time.Duration, done func() bool) (bool, error) {
	if done() {
		return true, nil
	}
	began, deadline := time.Now(), time.After(j.scaled(timeout))
	defer func() { j.visit.spend(min(j.unscaled(time.Since(began)), timeout)) }()
	for !done() {
		if timedOut, err := j.block(j.changed, deadline); timedOut || err != nil {
			return err == nil && done(), err
		}
	}
	return true, nil
}

// later runs f with the cluster locked after a delay, unless the server closes first.
func (s *Server) later(delay time.Duration, f func()) {
	s.background.Go(func() {
		select {
		case <-time.After(delay):
			s.mu.Lock()
			defer s.mu.Unlock()
			f()
		case <-s.lifetime.Done():
		}
	})
}
