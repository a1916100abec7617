package reply

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Error is a failure with a status of its own. Any other error is a 500.
type Error struct {
	Status  int
	Message string
	Params  map[string]string
	// PlainText marks failures of the transport, whose reply is plain text (body) and not JSON.
	PlainText bool
	body      string
}

// Error is how the failure reads inside another one, or as a task's exit status.
func (e *Error) Error() string {
	lines := []string{fmt.Sprintf("%d %s", e.Status, e.Message)}
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		lines = append(lines, name+": "+e.Params[name])
	}
	return strings.Join(lines, "\n")
}

// Failure is a message in Proxmox's words, capitals and full stops included.
type Failure string

func (f Failure) Error() string { return string(f) }

// Fail formats a 500. An error among the arguments becomes text and loses its status, as in Proxmox.
func Fail(format string, args ...any) error { return Failure(fmt.Sprintf(format, args...)) }

func BadParams(problems map[string]string) error {
	return &Error{Status: http.StatusBadRequest, Message: "Parameter verification failed.", Params: problems}
}

func BadParam(name, format string, args ...any) error {
	return BadParams(map[string]string{name: fmt.Sprintf(format, args...)})
}

func Forbidden(details ...string) error {
	message := "Permission check failed"
	if len(details) > 0 {
		message += " (" + strings.Join(details, ", ") + ")"
	}
	return &Error{Status: http.StatusForbidden, Message: message}
}

func ProxyError(status int, reason, body string) error {
	return &Error{Status: status, Message: reason, PlainText: true, body: body}
}

// FirstError picks from checks that have no side effects, in the order that Proxmox makes them.
func FirstError(errs ...error) error { return cmp.Or(errs...) }

// ErrHungUp ends a call without a reply.
const ErrHungUp = Failure("pveproxy closed the connection without an answer")

func Refused(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return ProxyError(http.StatusNotImplemented, message, message)
}

func NotImplemented(method, path string) error {
	return &Error{Status: http.StatusNotImplemented, Message: fmt.Sprintf("Method '%s %s' not implemented", method, path)}
}
