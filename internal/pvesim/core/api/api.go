// Package api is what a subject declares its operations with: routes, their permissions, and the call that a handler gets.
package api

import (
	"errors"
	"io"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

type Route struct {
	Pattern string // "GET /nodes/{node}/qemu"
	Params  param.Set
	// Allow runs before the parameters are checked, and not for root. Nil lets every user in.
	Allow  Permission
	Handle Handler
}

const (
	NodePath    = "/nodes/{node}"
	VMPath      = NodePath + "/qemu/{vmid}"
	StoragePath = NodePath + "/storage/{storage}"
)

type Handler func(*Call) (any, error)

// Finding looks up what the call names and gives it to the handler. A look-up that fails is the reply.
func Finding[T any](find func(*Call) (T, error), handle func(*Call, T) (any, error)) Handler {
	return func(c *Call) (any, error) {
		found, err := find(c)
		if err != nil {
			return nil, err
		}
		return handle(c, found)
	}
}

func On(pattern string, params param.Set, allow Permission, handle Handler) Route {
	return Route{pattern, params, allow, handle}
}

// LoginPattern is the one route that needs no credentials.
const LoginPattern = "POST /access/ticket"

type Permission func(*Call) error

var placeholder = regexp.MustCompile(`\{\w+\}`)

// Needs demands any one of the privileges on a path, whose {placeholders} are parameters.
func Needs(path string, privileges ...string) Permission {
	return func(c *Call) error {
		return c.Require(placeholder.ReplaceAllStringFunc(path, func(name string) string {
			return c.Text(strings.Trim(name, "{}"))
		}), privileges...)
	}
}

func OnVM(privileges ...string) Permission { return Needs("/vms/{vmid}", privileges...) }

func AllOf(checks ...Permission) Permission {
	return func(c *Call) error {
		for _, check := range checks {
			if err := check(c); err != nil {
				return err
			}
		}
		return nil
	}
}

// MayAllocate lets a user take the id in the named parameter, directly or through a pool.
func MayAllocate(name string) Permission {
	return func(c *Call) error {
		if c.May("/vms/"+c.Text(name), "VM.Allocate") || (c.Has("pool") && c.May("/pool/"+c.Text("pool"), "VM.Allocate")) {
			return nil
		}
		return reply.Forbidden()
	}
}

// RootOnlyParams refuses parameters that not even a token of root may pass.
func (c *Call) RootOnlyParams(names ...string) error {
	for _, name := range names {
		if value := c.Text(name); value != "" && value != "0" && c.User != acl.Root {
			return reply.BadParam(name, "Only root may use this option.")
		}
	}
	return nil
}

// CheckPoolParam refuses a new VM's unknown pool, which Proxmox does with a 403.
func (c *Call) CheckPoolParam() error {
	if _, err := c.FindPool(c.Text("pool")); err != nil && c.Has("pool") {
		return reply.Forbidden(err.Error())
	}
	return nil
}

// OnlyRoot is what an operation that declares no permission asks for. Root itself is never asked.
func OnlyRoot(*Call) error { return reply.Forbidden("user != root@pam") }

func SaveTemp(content io.Reader, dir string) (string, error) {
	file, err := os.CreateTemp(dir, "pveupload-")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, content)
	return file.Name(), errors.Join(err, file.Close())
}

// UploadLimit is pveproxy's idle timer, which it stops for every request but an upload.
const UploadLimit = 5 * time.Second

type Call struct {
	*task.Job
	EntryHost  *cluster.Host // the host that the client connected to
	Params     url.Values
	UploadFile string // the temporary file of a multipart request
}

func (c *Call) Has(name string) bool    { return len(c.Params[name]) > 0 }
func (c *Call) Text(name string) string { return strings.Join(c.Params[name], ",") }
func (c *Call) Flag(name string) bool   { return c.Text(name) == "1" }
func (c *Call) Number(name string) int  { return param.Atoi(c.Text(name)) }
func (c *Call) VMID() int               { return c.Number("vmid") }

func (c *Call) List(name string) []string { return param.Split(c.Text(name)) }

func (c *Call) NumberOr(name string, fallback int) int {
	if !c.Has(name) {
		return fallback
	}
	return c.Number(name)
}

// Given picks the parameters that belong to a set.
func (c *Call) Given(set param.Set) param.Section {
	values := param.Section{}
	for name := range c.Params {
		if _, ok := set[name]; ok {
			values[name] = c.Text(name)
		}
	}
	return values
}

// InTask is the call's parameters for a task that it has started.
func (c *Call) InTask(j *task.Job) *Call { return &Call{Job: j, Params: c.Params} }

// EditSection applies a call's options and its "delete" to a copy of a section.
func (c *Call) EditSection(section param.Section, options param.Set, required ...string) (param.Section, error) {
	result := param.Section{}
	maps.Copy(result, section)
	for key, value := range c.Given(options) {
		if strings.ContainsAny(value, "\r\n") {
			return nil, reply.Fail("property contains a line feed")
		}
		if result[key] = strings.TrimSpace(value); result[key] == "" {
			delete(result, key)
		}
	}
	for _, key := range c.List("delete") {
		if _, known := options[key]; !known || (key == "failback" && c.Release < 9) {
			return nil, reply.Fail("no such option '%s'", key)
		}
		if slices.Contains(required, key) {
			return nil, reply.Fail("unable to delete required option '%s'", key)
		}
		delete(result, key)
	}
	return result, nil
}

// ForkVMTask is Fork for a handler that answers with the UPID of a task on its VM.
func (c *Call) ForkVMTask(kind string, body func(*task.Job) error) (any, error) {
	return c.Fork(kind, c.Text("vmid"), body).UPID, nil
}

// AwaitTask answers null when the task succeeds in time, its failure, or else its UPID.
func (c *Call) AwaitTask(t *task.Task, seconds int, failurePrefix string) (any, error) {
	if seconds == 0 {
		return t.UPID, nil
	}
	if ended, err := c.WaitUntil(time.Duration(seconds)*time.Second, t.Done); !ended {
		return t.UPID, err
	}
	t.SeenEnded = true
	if outcome := t.Outcome(); outcome != "ok" && outcome != "warning" {
		return nil, reply.Fail("%s%s", failurePrefix, t.ExitStatus)
	}
	return nil, nil
}
