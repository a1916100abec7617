package pvesim

import (
	"encoding/json"
	"net/http"
	"strconv"

	"terraform-provider-pve/internal/pvesim/wire"
)

const extJSPrefix = "/api2/extjs"

// asExtJS gives a reply the web interface's format, in which a failure is a 200 that says so in its body.
func asExtJS(reply wire.Reply) wire.Reply {
	var body map[string]json.RawMessage
	if json.Unmarshal(reply.Body, &body) != nil {
		return reply
	}
	if body["success"] = json.RawMessage("1"); reply.Status != http.StatusOK {
		body["success"], body["status"] = json.RawMessage("0"), json.RawMessage(strconv.Itoa(reply.Status))
	}
	if wrapped, err := json.Marshal(body); err == nil {
		reply.Status, reply.Reason, reply.Body = http.StatusOK, "OK", wrapped
	}
	return reply
}
