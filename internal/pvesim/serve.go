package pvesim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/wire"
)

const (
	apiPrefix         = "/api2/json"
	statusUnreachable = 595
	unauthorizedDelay = 3 * time.Second
)

func (s *Server) serve(r *http.Request) wire.Reply {
	if strings.HasPrefix(r.URL.Path, "/sim/") {
		return render(nil, s.control(r))
	}
	if path, ok := strings.CutPrefix(r.URL.Path, extJSPrefix); ok {
		r.URL.Path = apiPrefix + path
		return asExtJS(s.serve(r))
	}
	path, ok := strings.CutPrefix(r.URL.Path, apiPrefix)
	if !ok {
		return render(nil, outsideAPI(r.URL.Path))
	}
	received := time.Now()
	params, upload, err := readParams(r, s.scratch)
	if upload != "" {
		// A handler that wants the file links it first.
		defer func() { _ = os.Remove(upload) }()
	}
	fault := s.takeFault(r.Method, path)
	if fault.Before != nil {
		fault.Before()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	c := &call{job: &job{Server: s, ctx: s.lifetime, fault: fault}, params: maps.Clone(params), upload: upload}
	var data any
	if err == nil {
		s.checkSchema(r.Method, path, params)
		err = c.suffer(fault)
	}
	if err == nil {
		data, err = c.dispatch(r, path)
	}
	reply := render(data, err)
	s.record(Request{Time: received, Method: r.Method, Path: path, Params: params, Status: reply.Status, StartedTask: c.forked})
	if fault.After != nil {
		s.mu.Unlock()
		fault.After()
		s.mu.Lock()
	}
	delay := s.options.Latency
	if reply.Status == http.StatusUnauthorized && fault.Status == 0 {
		delay += s.scaled(unauthorizedDelay)
	}
	reply.Drop = c.pause(delay) != nil || fault.DropReply || errors.Is(err, errHungUp)
	return reply
}

func outsideAPI(path string) error {
	if rest, ok := strings.CutPrefix(path, "/api2/"); ok {
		format, below, _ := strings.Cut(rest, "/")
		return refused("no formatter for uri /%s, %s", below, format)
	}
	message := fmt.Sprintf("no such file '%s'", path)
	return transportError(http.StatusInternalServerError, message, message+"\n")
}

func notImplemented(method, path string) error {
	return &apiError{status: http.StatusNotImplemented, message: fmt.Sprintf("Method '%s %s' not implemented", method, path)}
}

// dispatch makes Proxmox's checks in Proxmox's order: identity, route, privileges, host, parameters.
func (c *call) dispatch(r *http.Request, path string) (any, error) {
	if !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, r.Method) {
		return nil, transportError(http.StatusNotImplemented, fmt.Sprintf("method '%s' not available", r.Method), "")
	}
	if c.entry = c.entryHost(r.Host); c.entry == nil {
		return nil, transportError(statusUnreachable, "No route to host", "")
	}
	route, fromPath, found := c.findRoute(r.Method, path)
	login := route.pattern == loginPattern
	if !login {
		if err := c.authenticate(r); err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, notImplemented(r.Method, path)
	}
	for name, value := range fromPath {
		if c.has(name) && c.text(name) != value[0] {
			return nil, badParam(name, "duplicate parameter (already defined in URI) with conflicting values!")
		}
		c.params[name] = value
	}
	if route.allow != nil && c.user != acl.Root {
		if err := route.allow(c); err != nil {
			return nil, err
		}
	}
	if err := c.forward(fromPath.Get("node")); err != nil {
		return nil, err
	}
	if problems := route.params.Check(c.params, c.release); len(problems) > 0 {
		return nil, badParams(problems)
	}
	if r.Method != http.MethodGet && !login && !c.quorate() {
		return nil, fail("cluster not ready - no quorum?")
	}
	if needsDaemon(r.Method, path) {
		return c.inDaemon(route.handle)
	}
	return route.handle(c)
}

// forward picks the host that handles the call.
func (c *call) forward(node string) error {
	if c.host = c.entry; node == "" || node == "localhost" {
		return nil
	}
	if c.host = c.hostNamed(node); c.host == nil {
		return fail("hostname lookup '%s' failed - failed to get address info for: %[1]s: Name or service not known", node)
	}
	if c.host.Down {
		return transportError(statusUnreachable, "No route to host", "")
	}
	return nil
}

func render(data any, err error) wire.Reply {
	reply := wire.Reply{Status: http.StatusOK, Reason: "OK", ContentType: "application/json;charset=UTF-8"}
	body := object{"data": data}
	if list, ok := data.(counted); ok {
		if body["data"] = list.data; list.total > 0 {
			body["total"] = list.total
		}
	}
	if err != nil {
		e, ok := errors.AsType[*apiError](err)
		if !ok {
			e = &apiError{status: http.StatusInternalServerError, message: err.Error()}
		}
		reply.Status, reply.Reason = e.status, cmp.Or(e.message, http.StatusText(e.status))
		if e.bare {
			return wire.Reply{Status: reply.Status, Reason: reply.Reason, Body: []byte(e.body)}
		}
		body = object{"data": nil, "message": e.message + "\n"}
		if e.status == http.StatusNotImplemented {
			body["message"] = e.message
		}
		if e.params != nil {
			body["errors"] = e.params
		}
	}
	if reply.Body, err = json.Marshal(body); err != nil {
		return render(nil, err)
	}
	return reply
}
