package pvesim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// apiError is a failure with a status of its own. Any other error is a 500.
type apiError struct {
	status  int
	message string
	params  map[string]string
	// bare marks failures of the transport, whose reply is plain text (body) and not JSON.
	bare bool
	body string
}

// Error is how the failure reads inside another one, or as a task's exit status.
func (e *apiError) Error() string {
	lines := []string{fmt.Sprintf("%d %s", e.status, e.message)}
	for _, name := range sortedKeys(e.params) {
		lines = append(lines, name+": "+e.params[name])
	}
	return strings.Join(lines, "\n")
}

// failure is a message in Proxmox's words, capitals and full stops included.
type failure string

func (f failure) Error() string { return string(f) }

// fail formats a 500. An error among the arguments becomes text and loses its status, as in Proxmox.
func fail(format string, args ...any) error { return failure(fmt.Sprintf(format, args...)) }

func badParams(problems map[string]string) error {
	return &apiError{status: http.StatusBadRequest, message: "Parameter verification failed.", params: problems}
}

func badParam(name, format string, args ...any) error {
	return badParams(map[string]string{name: fmt.Sprintf(format, args...)})
}

func forbidden(details ...string) error {
	message := "Permission check failed"
	if len(details) > 0 {
		message += " (" + strings.Join(details, ", ") + ")"
	}
	return &apiError{status: http.StatusForbidden, message: message}
}

func transportError(status int, reason, body string) error {
	return &apiError{status: status, message: reason, bare: true, body: body}
}

// firstError picks from checks that have no side effects, in the order that Proxmox makes them.
func firstError(errs ...error) error { return cmp.Or(errs...) }
