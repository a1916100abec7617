package api

import (
	"errors"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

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

// Call is a request in its handler.
type Call struct {
	*task.Job
	EntryHost  *cluster.Host // the host that the client connected to
	Params     url.Values
	UploadFile string // the temporary file of a multipart request
}

func (c *Call) Has(name string) bool    { return len(c.Params[name]) > 0 }
func (c *Call) Text(name string) string { return strings.Join(c.Params[name], ",") }
func (c *Call) Flag(name string) bool   { return c.Text(name) == "1" }
func (c *Call) Number(name string) int  { return conf.Atoi(c.Text(name)) }
func (c *Call) VMID() int               { return c.Number("vmid") }

func (c *Call) List(name string) []string { return param.Split(c.Text(name)) }

func (c *Call) NumberOr(name string, fallback int) int {
	if !c.Has(name) {
		return fallback
	}
	return c.Number(name)
}

// Given picks the parameters that belong to a set.
func (c *Call) Given(set param.Set) conf.Section {
	values := conf.Section{}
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
func (c *Call) EditSection(section conf.Section, options param.Set, required ...string) (conf.Section, error) {
	result := conf.Section{}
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
