package proxmox

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
)

// The endpoint answers so for another host that it could not connect to. Higher statuses mean
// that it connected and then lost the reply.
const statusHostUnreachable = 595

// APIError is a request that Proxmox refused.
type APIError struct {
	Status  int
	Message string
	// Params holds what is wrong with each parameter, by name.
	Params       map[string]string
	Method, Path string
}

func (e *APIError) Error() string {
	return fmt.Sprintf("%s %s: %s (HTTP %d)", e.Method, e.Path, e.text(), e.Status)
}

func (e *APIError) text() string {
	params := lists.Map(slices.Sorted(maps.Keys(e.Params)), func(name string) string { return name + ": " + e.Params[name] })
	return strings.TrimSpace(e.Message + " " + strings.Join(params, "; "))
}

// TaskError is a task that ended in failure.
type TaskError struct {
	UPID, ExitStatus string
	LogTail          []string
}

func (e *TaskError) Error() string {
	text := fmt.Sprintf("%s failed: %s", describeTask(e.UPID), e.ExitStatus)
	if len(e.LogTail) > 0 {
		text += "\n\nThe log of " + e.UPID + " ends:\n  " + strings.Join(e.LogTail, "\n  ")
	}
	return text
}

type unknownOutcome struct{ error }

func (e unknownOutcome) Unwrap() error { return e.error }

// Says reports whether Proxmox's own words in a refusal, or in a failed task's exit status or
// log, hold any of the substrings.
func Says(err error, substrings ...string) bool {
	var task *TaskError
	if errors.As(err, &task) && containsAny(strings.Join(task.LogTail, "\n"), substrings) {
		return true
	}
	return failedWith(err, substrings...)
}

// failedWith is like Says, but leaves out the log, where a task also notes what it got past.
func failedWith(err error, substrings ...string) bool {
	var (
		refusal *APIError
		task    *TaskError
	)
	return errors.As(err, &refusal) && containsAny(refusal.text(), substrings) ||
		errors.As(err, &task) && containsAny(task.ExitStatus, substrings)
}

func containsAny(text string, substrings []string) bool {
	return slices.ContainsFunc(substrings, func(s string) bool { return strings.Contains(text, s) })
}

func hasStatus(err error, status int) bool {
	var refusal *APIError
	return errors.As(err, &refusal) && refusal.Status == status
}

// IsForbidden reports a 403, which a caller confined to a pool also gets for a deleted VM.
func IsForbidden(err error) bool { return hasStatus(err, http.StatusForbidden) }

// IsHostDown reports that the endpoint could not pass the request on to the host that it names.
func IsHostDown(err error) bool {
	var refusal *APIError
	return errors.As(err, &refusal) && refusal.hostDown()
}

func (e *APIError) hostDown() bool {
	return e.Status == statusHostUnreachable || e.Status == http.StatusInternalServerError &&
		containsAny(e.Message, []string{"hostname lookup '", "address lookup for '"})
}

// IsLockContention reports a request or task that gave up waiting for someone else's lock.
func IsLockContention(err error) bool {
	return failedWith(err, "got lock request timeout", "VM is locked (") ||
		failedWith(err, "can't lock file") && failedWith(err, "got timeout") && !startedUnlisted(err)
}

// startedUnlisted reports a refusal that came after the task had started: Proxmox could not add it to its list.
func startedUnlisted(err error) bool { return refusedWith(err, "/var/log/pve/tasks/.active.lock") }

// refusedWith is like failedWith, but leaves out tasks, which may have done part of their work.
func refusedWith(err error, substrings ...string) bool {
	refusal, ok := errors.AsType[*APIError](err)
	return ok && containsAny(refusal.text(), substrings)
}

// IsStorageBusy reports that the lock that could not be had was a storage's.
func IsStorageBusy(err error) bool {
	return IsLockContention(err) && failedWith(err, "cfs-lock 'storage-", "/pve-storage-")
}

// IsStaleDigest reports that a configuration changed after its digest was read.
func IsStaleDigest(err error) bool {
	return failedWith(err, "detected modified configuration", "checksum mismatch (file change by other user")
}

// IsOutcomeUnknown reports a write that may have happened: its reply was lost, or its task
// could not be followed to the end.
func IsOutcomeUnknown(err error) bool { return errors.As(err, &unknownOutcome{}) }

// IsUnauthorized reports credentials that are unknown, wrong, expired or disabled.
func IsUnauthorized(err error) bool { return hasStatus(err, http.StatusUnauthorized) }
