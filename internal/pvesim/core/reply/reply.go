// Package reply builds the JSON and the errors that Proxmox answers with.
package reply

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/wire"
)

func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// SetText adds a key unless its value is empty.
func SetText(o Object, key, value string) {
	if value != "" {
		o[key] = value
	}
}

// SetList adds a key unless its list is empty.
func SetList[T any](o Object, key string, list []T) {
	if len(list) > 0 {
		o[key] = list
	}
}

func TextOrNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// Object is a JSON object of a reply. Proxmox adds, omits and retypes keys case by case.
type Object = map[string]any

// Page is a reply that carries "total" beside "data".
type Page struct {
	Data  any
	Total int
}

const HiddenPassword = "**********"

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

// ActionFailed words what went wrong under a config file's lock, if anything did. A 400 becomes part of a 500's text.
func ActionFailed(action string, err error) error {
	if err == nil {
		return nil
	}
	return Fail("%s failed: %v", action, err)
}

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

const ExtJSPrefix = "/api2/extjs"

// AsExtJS gives a reply the web interface's format, in which a failure is a 200 that says so in its body.
func AsExtJS(answer wire.Reply) wire.Reply {
	var body map[string]json.RawMessage
	if json.Unmarshal(answer.Body, &body) != nil {
		return answer
	}
	if body["success"] = json.RawMessage("1"); answer.Status != http.StatusOK {
		body["success"], body["status"] = json.RawMessage("0"), json.RawMessage(strconv.Itoa(answer.Status))
	}
	if wrapped, err := json.Marshal(body); err == nil {
		answer.Status, answer.Reason, answer.Body = http.StatusOK, "OK", wrapped
	}
	return answer
}

func Render(data any, err error) wire.Reply {
	answer := wire.Reply{Status: http.StatusOK, Reason: "OK", ContentType: "application/json;charset=UTF-8"}
	body := Object{"data": data}
	if list, ok := data.(Page); ok {
		if body["data"] = list.Data; list.Total > 0 {
			body["total"] = list.Total
		}
	}
	if err != nil {
		e, ok := errors.AsType[*Error](err)
		if !ok {
			e = &Error{Status: http.StatusInternalServerError, Message: err.Error()}
		}
		answer.Status, answer.Reason = e.Status, cmp.Or(e.Message, http.StatusText(e.Status))
		if e.PlainText {
			return wire.Reply{Status: answer.Status, Reason: answer.Reason, Body: []byte(e.body)}
		}
		body = Object{"data": nil, "message": e.Message + "\n"}
		if e.Status == http.StatusNotImplemented {
			body["message"] = e.Message
		}
		if e.Params != nil {
			body["errors"] = e.Params
		}
	}
	if answer.Body, err = json.Marshal(body); err != nil {
		return Render(nil, err)
	}
	return answer
}
