package boot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/vm"
)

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
