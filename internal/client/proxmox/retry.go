package proxmox

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

// retryRule is a failure that passes, and after which repeating the request cannot do its work twice.
type retryRule struct {
	matches func(request, error) bool
	// attempts is how many failures of a request, of whatever rule, end the retries.
	attempts int
}

// retryRules is the whole list. Proxmox gives most lasting errors the status 500 too, so no status
// alone is a reason. A VM's lock, a stale digest, a missing volume and a lost reply are for the caller, who can look again first.
var retryRules = []retryRule{
	{func(_ request, err error) bool { return workerLost(err) }, 10},
	{serviceRestarting, 8},
	{clusterConfigBusy, 3},
	{uploadInterrupted, 6},
	// Each of these leaves a copy of the file on the endpoint's host.
	{func(r request, err error) bool {
		return uploadNotForwarded(r, err) && refusedWith(err, "exit code 255")
	}, 3},
	{resizeStalled, 5},
	{readStalled, 3},
}

// retry runs attempt until it succeeds or fails for good. When ctx ends, it returns the last failure.
func (r request) retry(ctx context.Context, attempt func() error) (err error) {
	failures := 0
	_ = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		if err = attempt(); err == nil {
			return true, nil
		}
		if r.leftoverWarning != nil && (workerLost(err) || uploadNotForwarded(r, err)) {
			problem.Warn(ctx, r.leftoverWarning)
		}
		if failures++; failures >= r.attemptsFor(err) {
			return true, nil
		}
		tflog.Debug(ctx, "Sending a Proxmox request again", map[string]any{"method": r.method, "path": r.path, "failures": failures})
		return false, nil
	})
	return err
}

func (r request) attemptsFor(err error) int {
	for _, rule := range retryRules {
		if rule.matches(r, err) {
			return rule.attempts
		}
	}
	return 1
}

// workerLost reports a task that never began: a worker acts only once the API has read its id.
func workerLost(err error) bool {
	return refusedWith(err, "got no worker upid", "got strange worker upid", "starting worker failed",
		"unable to fork worker", "unable to read process start time")
}

// serviceRestarting reports a request that met pvedaemon, pveproxy or the cluster file system in a restart, before any handler ran.
func serviceRestarting(r request, err error) bool {
	return hasStatus(err, statusHostUnreachable) && refusedWith(err, "Connection refused") ||
		refusedWith(err, "RPCEnvironment init request failed") ||
		r.isRead() && refusedWith(err, "ipcc_send_rec")
}

// clusterConfigBusy reports a write to users, pools, HA or the like that did not get its file's lock
// in ten seconds. A call on a host may take a storage's lock halfway through its work.
func clusterConfigBusy(r request, err error) bool {
	return r.host() == "" && refusedWith(err, "got lock request timeout")
}

// uploadInterrupted reports an upload that was cut off, at the endpoint or on its way from there over SSH. A repeat overwrites it.
func uploadInterrupted(r request, err error) bool {
	_, taskFailed := errors.AsType[*TaskError](err)
	return r.upload != nil && (IsOutcomeUnknown(err) ||
		taskFailed && failedWith(err, "import failed") && Says(err, "exit code 255", "lost connection", "Connection closed"))
}

// uploadNotForwarded reports an upload that the endpoint received, but could not ready the other host for. SSH itself fails with 255.
func uploadNotForwarded(r request, err error) bool {
	return r.upload != nil && refusedWith(err, "can't activate storage", "mkdir failed")
}

// readStalled reports a read that gave up on a busy storage or QEMU. Whoever asks a guest agent has a loop of their own.
func readStalled(r request, err error) bool {
	return r.isRead() && !r.asksAgent() && refusedWith(err, "got timeout")
}

// resizeStalled reports a storage that was slow to answer. Our sizes are absolute.
func resizeStalled(r request, err error) bool {
	return strings.HasSuffix(r.path, "/resize") && !IsLockContention(err) && !IsOutcomeUnknown(err) && failedWith(err, "got timeout")
}
