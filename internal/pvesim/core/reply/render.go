package reply

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"terraform-provider-pve/internal/pvesim/core/wire"
)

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
