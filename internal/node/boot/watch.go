// Package boot follows a starting guest through its QEMU guest agent. A Watch reads what the bootstrap script
// reports (see package guestreport), so that a failed first boot ends a wait at once and with the guest's own
// reason. An AgentWait waits for the agent to answer and to know the node's addresses.
package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/guestreport"
	"terraform-provider-pve/internal/pve/vm"
)

// Watcher starts the watches of one run, which share each host's API workers.
type Watcher struct {
	hostLocks cache.Answers[string, chan struct{}]
}

// Watch returns a watch for a VM. userData may be empty. It shows that a node without the bootstrap attribute runs
// our bootstrap all the same.
func (w *Watcher) Watch(m *vm.Machine, userData string) *Watch {
	mk := m.MarkOrZero()
	reports := mk.Distribution != "" || guestreport.IsIn(userData)
	return &Watch{watcher: w, name: mk.Name, enabled: reports && m.Config.Next.AgentEnabled(), machine: *m}
}

const (
	// reportInterval is how often a guest is asked while something else is waited for.
	reportInterval = 2 * time.Second
	// agentSilence is how long a guest whose bootstrap was running may go unheard, as in a restart.
	agentSilence = 3 * time.Minute
)

// ErrBootstrapFailed is in the error for a guest that has given up.
var ErrBootstrapFailed = errors.New("its bootstrap had failed")

// Watch follows what one guest reports of its bootstrap.
type Watch struct {
	watcher *Watcher
	name    string
	// enabled is false for a guest that cannot be asked, or has nothing to report.
	enabled bool

	// asking keeps the answers in order.
	asking sync.Mutex

	mu sync.Mutex
	// machine is a copy, since the watch runs beside the code that owns the original.
	machine vm.Machine
	last    guestreport.Report
	// answeredAt is when the agent last answered, and refusal is set if the credentials may not ask it.
	answeredAt time.Time
	refusal    error
}

// ask reads the guest's report, and tells whether the agent answered. Any other trouble with the VM is left for
// the caller's own wait to find.
func (w *Watch) ask(ctx context.Context) (answered bool) {
	w.asking.Lock()
	defer w.asking.Unlock()
	w.mu.Lock()
	m, settled := w.machine, w.refusal != nil || w.last.State == guestreport.Failed
	w.mu.Unlock()
	if !w.enabled || settled {
		return false
	}
	id, variant, err := m.API.GuestVariant(ctx, m.At)
	if (proxmox.IsNotOnHost(err) || proxmox.IsHostDown(err)) && m.Reload(ctx) == nil {
		id, variant, err = m.API.GuestVariant(ctx, m.At)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.machine = m; proxmox.IsForbidden(err) {
		w.refusal = err
	}
	if err != nil {
		return false
	}
	report := guestreport.Parse(id, variant)
	if line := report.LastLine(); line != "" && line != w.last.LastLine() {
		tflog.Info(ctx, "The bootstrap says: "+line, map[string]any{"node": w.name})
	}
	w.last, w.answeredAt = report, time.Now()
	return true
}

// During runs a wait, and ends it as soon as the guest reports that its bootstrap has failed.
func (w *Watch) During(ctx context.Context, wait func(context.Context) error) error {
	if !w.enabled {
		return wait(ctx)
	}
	watched, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer stop()
		w.awaitFailure(watched)
	})
	err := wait(watched)
	stop()
	watcher.Wait()
	if failure := w.failure(); failure != nil {
		return failure
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, context.DeadlineExceeded) {
		noted := *p
		noted.Detail += w.LastReport()
		return &noted
	}
	return err
}

// awaitFailure returns when the guest reports a failure or ctx ends.
func (w *Watch) awaitFailure(ctx context.Context) {
	for answered := false; w.failure() == nil && wait.Sleep(ctx, reportInterval) == nil; {
		if answered {
			answered = w.ask(ctx)
		} else {
			answered = w.askOnePerHost(ctx)
		}
	}
}

// askOnePerHost is ask for an agent that may not be running. Such a request blocks one of the host's three API
// workers for three seconds, so each host gets one at a time.
func (w *Watch) askOnePerHost(ctx context.Context) bool {
	w.mu.Lock()
	host := w.machine.At.Host
	w.mu.Unlock()
	lock, _ := w.watcher.hostLocks.Get(ctx, host, func() (chan struct{}, error) { return make(chan struct{}, 1), nil })
	release, err := wait.Acquire(ctx, lock)
	if err != nil {
		return false
	}
	defer release()
	return w.ask(ctx)
}

// Ended asks whether the bootstrap is over. A guest reports nothing before it begins either,
// so the answer means most once its Node has registered.
func (w *Watch) Ended(ctx context.Context) (bool, error) {
	// An agent that never answers counts as having nothing to report, so one lost answer is not enough.
	var answered bool
	for tries := 0; tries < 3 && !answered; tries++ {
		answered = w.ask(ctx)
	}
	if failure := w.failure(); failure != nil || ctx.Err() != nil {
		return false, cmp.Or(failure, context.Cause(ctx))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last.State == guestreport.Running && !answered && time.Since(w.answeredAt) > agentSilence {
		problem.Warn(ctx, problem.New("Nothing shows that the bootstrap of "+w.name+" has ended",
			"The guest agent of %s stopped answering while it ran. Check `cloud-init status` and qemu-guest-agent in the guest.", w.location()))
		return true, nil
	}
	return w.last.State == guestreport.Nothing, nil
}

// AwaitEnd waits until the bootstrap is over. A Node registers well before that.
func (w *Watch) AwaitEnd(ctx context.Context) error {
	err := wait.Until(ctx, w.Ended)
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return problem.New("The bootstrap of "+w.name+" did not end", "The wait %w. If the guest needs longer, raise that limit.", err)
}

// failure is nil unless the guest has given up.
func (w *Watch) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last.State != guestreport.Failed {
		return nil
	}
	return problem.New("The bootstrap of "+w.name+" failed",
		"%s reports: %s%s\n\nCorrect that and apply again, which gives the node a new first boot. Until then the VM keeps running, so that you can look at it.",
		w.location(), w.last.Cause, w.last.Tail()).WithCause(ErrBootstrapFailed)
}

// LastReport is a paragraph on what the guest was doing when a wait ran out, or empty.
func (w *Watch) LastReport() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !w.enabled:
		return ""
	case w.refusal != nil:
		return fmt.Sprintf("\n\nThe credentials may not ask %s about its bootstrap. To see the guest's own cause and its log here, "+
			"grant VM.GuestAgent.Audit on the VM or its pool, or VM.Monitor on Proxmox 8.", w.location())
	case w.last.State == guestreport.Running:
		return fmt.Sprintf("\n\n%s was still running its bootstrap.%s", w.location(), w.last.Tail())
	case w.answeredAt.IsZero():
		return fmt.Sprintf("\n\nThe guest agent of %s never answered, so the guest may not have booted or run cloud-init.", w.location())
	}
	return fmt.Sprintf("\n\n%s reported no bootstrap under way: it had ended, or cloud-init had not reached it.", w.location())
}

// location is called with the lock held.
func (w *Watch) location() string {
	return fmt.Sprintf("VM %d on %s", w.machine.At.ID, w.machine.At.Host)
}

// AddressWait is how long a start waits for an address when wait_for is unset.
const AddressWait = 90 * time.Second

const agentHints = "The image may lack qemu-guest-agent, the NIC may have got no lease, or the guest may not have booted: look at its serial console."

// AgentWait waits for one VM's guest agent, and stores the addresses that it reports in Node.
type AgentWait struct {
	Machine *vm.Machine
	Node    *state.Node
	// Asked, Booted and Addressed tell that the agent was asked, that it answered, and that it had every address.
	Asked, Booted, Addressed bool
}

// Poll asks the agent until it answers and, if addressed is set, has every address. A missing privilege ends it at
// once, since that would otherwise look like a slow boot.
func (w *AgentWait) Poll(ctx context.Context, addressed bool) error {
	m := w.Machine
	if !m.Config.Next.AgentEnabled() {
		return errors.New("the VM's guest agent is switched off")
	}
	w.Asked = true
	return wait.Until(ctx, func(ctx context.Context) (bool, error) {
		complete, err := w.Node.AskAgent(ctx, m)
		switch {
		case proxmox.IsForbidden(err):
			return false, err
		case proxmox.IsNotOnHost(err):
			return false, m.Reload(ctx)
		}
		w.Booted, w.Addressed = w.Booted || err == nil, complete
		return w.Booted && (complete || !addressed), nil
	})
}

// Require is Poll with an error that explains a timeout.
func (w *AgentWait) Require(ctx context.Context, addressed bool) error {
	err := w.Poll(ctx, addressed)
	// Ctrl-C says nothing about the guest.
	if err == nil || proxmox.IsForbidden(err) || errors.Is(context.Cause(ctx), context.Canceled) {
		return err
	}
	return problem.At("wait_for", fmt.Sprintf("%s never reported its %s", w.Node.Spec.Name, w.Node.Spec.WaitFor),
		"Waiting for VM %d: %w. %s", w.Machine.At.ID, err, agentHints)
}

// WaitBriefly waits a short while for the addresses, and only warns if they do not come.
func (w *AgentWait) WaitBriefly(ctx context.Context, operationTimeout time.Duration) {
	timeout := min(AddressWait, operationTimeout/2)
	short, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	err := w.Poll(short, true)
	if err == nil || ctx.Err() != nil || !w.Node.HasDynamicAddress(w.Machine) {
		return
	}
	hints := agentHints
	if proxmox.IsForbidden(err) {
		hints = ""
	}
	problem.Warn(ctx, problem.At("wait_for", "The address of "+w.Node.Spec.Name+" is not known yet",
		"Asking the guest agent of VM %d: %w. %s A later refresh fills the address in; wait_for = \"address\" makes the apply wait for it.", w.Machine.At.ID, err, hints))
}
