package pvesim

import (
	"net/http"
	"regexp"
	"slices"
	"time"
)

const (
	daemonWorkers = 3
	// proxyLimit is how long pveproxy waits for pvedaemon, or for another host.
	proxyLimit     = 30 * time.Second
	statusTimedOut = 596
)

// daemon is a host's pvedaemon. Each of its workers handles one call at a time, and the other calls queue.
//
// It counts Proxmox's fixed waits at their full length on a clock of its own, so neither
// World.TimeScale nor a busy machine changes which call runs out of time.
type daemon struct {
	busy  int
	queue []*visit
	clock time.Duration
	// lastTask is the newest task that a call started here.
	lastTask *task
}

// visit is one call's stay at a daemon.
type visit struct {
	daemon        *daemon
	now, deadline time.Duration // on the daemon's clock
	admitted      chan struct{}
	// abandoned is closed when pveproxy stops waiting. The daemon does not notice, and goes on.
	abandoned chan struct{}
}

// privilegedRead matches the reads that need root, as every write does. pveproxy answers the others itself.
var privilegedRead = regexp.MustCompile(`^/cluster/(status$|ceph/)|^/nodes/[^/]+/(qemu$|storage|ceph/|tasks/|qemu/\d+/(status/current|agent/|feature|migrate|snapshot$))`)

func needsDaemon(method, path string) bool {
	return method != http.MethodGet || privilegedRead.MatchString(path)
}

// inDaemon runs a handler on one of the daemon's workers, and waits for it as long as pveproxy does.
func (c *call) inDaemon(handle func(*call) (any, error)) (any, error) {
	h, limit, timedOut := c.host, proxyLimit, transportError(statusTimedOut, "Connection timed out", "")
	if c.upload != "" {
		h, limit, timedOut = c.entry, uploadLimit, errHungUp
	}
	v := h.daemon.enter(limit)
	var (
		data any
		err  error
		done = make(chan struct{})
	)
	c.visit = v
	c.background.Go(func() {
		defer close(done)
		<-v.admitted
		c.mu.Lock()
		defer c.mu.Unlock()
		defer v.leave()
		if data, err = handle(c); c.workerLost {
			data, err = nil, errNoWorker
		}
	})

	c.mu.Unlock()
	select {
	case <-done:
	case <-v.abandoned:
	case <-time.After(max(proxyLimit, c.scaled(proxyLimit))): // A real guest or web server keeps the handler waiting.
		c.mu.Lock()
		v.abandon()
		c.mu.Unlock()
	}
	c.mu.Lock()
	if v.isAbandoned() {
		return nil, timedOut
	}
	return data, err
}

func (d *daemon) enter(limit time.Duration) *visit {
	v := &visit{daemon: d, now: d.clock, deadline: d.clock + limit, admitted: make(chan struct{}), abandoned: make(chan struct{})}
	if d.busy < daemonWorkers {
		d.busy++
		close(v.admitted)
	} else {
		d.queue = append(d.queue, v)
	}
	return v
}

// leave hands the worker to the call that has waited longest.
func (v *visit) leave() {
	d := v.daemon
	if len(d.queue) == 0 {
		d.busy--
		return
	}
	for _, waiting := range d.queue {
		waiting.spend(max(v.now-waiting.now, 0))
	}
	close(d.queue[0].admitted)
	d.queue = slices.Delete(d.queue, 0, 1)
}

// spend counts a wait. A job that is no call has no visit, and no limit.
func (v *visit) spend(wait time.Duration) {
	if v == nil {
		return
	}
	v.now += wait
	v.daemon.clock = max(v.daemon.clock, v.now)
	if v.now > v.deadline {
		v.abandon()
	}
}

func (v *visit) abandon() {
	if !v.isAbandoned() {
		close(v.abandoned)
	}
}

func (v *visit) isAbandoned() bool {
	select {
	case <-v.abandoned:
		return true
	default:
		return false
	}
}
