package proxmox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

const longestPlainMessage = 500

var (
	errSecondFactor = errors.New("the account needs a second factor")
	pageTitle       = regexp.MustCompile(`(?is)<title[^>]*>([^<]{1,120})</title>`)
)

// foreignReply is an answer from something that is not the Proxmox API.
type foreignReply struct {
	what string
	// refusal is set when the status says that a reverse proxy could not reach Proxmox. Any other
	// status is the proxy's own opinion and must not pass for Proxmox's.
	refusal error
}

func (e *foreignReply) Error() string { return "it answered with " + e.what }

func (e *foreignReply) Unwrap() error { return e.refusal }

// checkReply returns nil for a successful reply of the Proxmox API.
func checkReply(r request, resp *http.Response, body []byte) error {
	body = bytes.TrimSpace(body)
	status := resp.StatusCode
	reason := strings.TrimSpace(strings.TrimPrefix(resp.Status, strconv.Itoa(status)))
	var fields struct {
		Data    json.RawMessage `json:"data"`
		Total   Int             `json:"total"`
		Message string          `json:"message"`
		Errors  map[string]Text `json:"errors"`
	}
	isJSON := json.Unmarshal(body, &fields) == nil
	refusal := &APIError{Status: status, Message: reason, Method: r.method, Path: r.path}

	switch {
	case status >= 300 && status < 400:
		// A login portal's query holds session state.
		target, _, _ := strings.Cut(resp.Header.Get("Location"), "?")
		return &foreignReply{what: fmt.Sprintf("a redirect to %.200q", target)}
	case bytes.HasPrefix(body, []byte("<")):
		foreign := &foreignReply{what: fmt.Sprintf("an HTML page (HTTP %d)", status)}
		if title := pageTitle.FindSubmatch(body); title != nil {
			foreign.what = fmt.Sprintf("an HTML page titled %q (HTTP %d)", bytes.TrimSpace(title[1]), status)
		}
		if isGatewayStatus(status) {
			foreign.refusal = refusal
		}
		return foreign
	case status < 300 && (!isJSON || fields.Data == nil):
		return &foreignReply{what: fmt.Sprintf("something other than the API's JSON (HTTP %d)", status)}
	case status < 300 && r.path == loginPath:
		return checkLogin(fields.Data)
	case status < 300:
		return nil
	case isJSON:
		refusal.Message = cmp.Or(strings.TrimSpace(fields.Message), reason)
	case len(body) > 0 && len(body) <= longestPlainMessage:
		refusal.Message = string(body)
		if !strings.Contains(refusal.Message, reason) {
			refusal.Message = reason + ": " + refusal.Message
		}
	}
	if len(fields.Errors) > 0 {
		refusal.Params = make(map[string]string, len(fields.Errors))
		for name, text := range fields.Errors {
			refusal.Params[name] = strings.TrimSpace(string(text))
		}
	}
	return refusal
}

func checkLogin(data json.RawMessage) error {
	var login struct{ NeedTFA Bool }
	if json.Unmarshal(data, &login) == nil && login.NeedTFA {
		return &localError{errSecondFactor}
	}
	return nil
}
