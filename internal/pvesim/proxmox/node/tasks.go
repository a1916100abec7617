package node

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

func taskRoutes() []api.Route {
	page := param.Set{"start": param.Int.Min(0), "limit": param.Int.Min(0)}
	filters := param.Set{
		"errors": param.Bool, "since": param.Int, "until": param.Int, "source": param.Enum("archive", "active", "all"),
		"statusfilter": param.String.List(), "typefilter": param.String, "userfilter": param.String, "vmid": param.VMID,
	}
	return []api.Route{
		api.On("GET /cluster/tasks", nil, nil, listClusterTasks),
		api.On("GET "+api.NodePath+"/tasks", page.With(filters), nil, listTasks),
		api.On("GET "+api.NodePath+"/tasks/{upid}/status", nil, nil, taskStatus),
		api.On("GET "+api.NodePath+"/tasks/{upid}/log", page.With(param.Set{"download": param.Bool}), nil, taskLog),
		api.On("DELETE "+api.NodePath+"/tasks/{upid}", nil, nil, stopTask),
	}
}

var upidPattern = regexp.MustCompile(`^UPID:[a-zA-Z0-9-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s/]+:[^:\s/]*:([^:\s/]+):$`)

// findTask returns nil for a well-formed UPID that the host does not know.
func findTask(c *api.Call, privilege string) (*task.Task, error) {
	match := upidPattern.FindStringSubmatch(c.Text("upid"))
	if match == nil {
		return nil, reply.BadParam("upid", "unable to parse worker upid")
	}
	if err := c.Require("/nodes/"+c.Host.Name, privilege); err != nil && !c.OwnsTask(match[1]) {
		return nil, err
	}
	for _, t := range slices.Backward(c.Runner.All) {
		if t.UPID == match[0] && t.Host == c.Host {
			return t, nil
		}
	}
	return nil, nil
}

func describeTask(t *task.Task) reply.Object {
	user, token := acl.SplitToken(t.User)
	o := reply.Object{
		"upid": t.UPID, "node": t.Host.Name, "pid": t.PID, "pstart": t.PStart,
		"starttime": t.Started.Unix(), "type": t.Kind, "id": t.ID, "user": user,
	}
	reply.SetText(o, "tokenid", token)
	return o
}

func taskListEntry(t *task.Task) reply.Object {
	o := describeTask(t)
	if t.Done() {
		o["status"], o["endtime"] = t.ExitStatus, t.Ended.Unix()
	} else {
		delete(o, "tokenid")
		o["status"], o["user"], o["saved"] = "RUNNING", t.User, "0"
	}
	return o
}

func taskStatus(c *api.Call) (any, error) {
	t, err := findTask(c, "Sys.Audit")
	if t == nil {
		return nil, reply.FirstError(err, reply.BadParam("upid", "no such task"))
	}
	o := describeTask(t)
	if o["status"] = "running"; t.Done() {
		o["status"], o["exitstatus"] = "stopped", t.ExitStatus
		t.SeenEnded = true
	}
	return o, nil
}

func taskLog(c *api.Call) (any, error) {
	t, err := findTask(c, "Sys.Audit")
	if err != nil {
		return nil, err
	}
	texts := []string{"unable to open file - No such file or directory"}
	switch {
	case t == nil && c.Release < 9:
		return reply.Page{Data: reply.Object{"n": 1, "t": texts[0]}, Total: 1}, nil
	case t != nil && len(t.Log) == 0:
		texts = []string{"no content"}
	case t != nil:
		texts = t.Log
	}
	lines := []reply.Object{}
	for i, text := range texts {
		lines = append(lines, reply.Object{"n": i + 1, "t": text})
	}
	return page(c, lines), nil
}

func page(c *api.Call, all []reply.Object) reply.Page {
	rest := all[min(c.Number("start"), len(all)):]
	if limit := c.NumberOr("limit", 50); limit > 0 && limit < len(rest) {
		rest = rest[:limit]
	}
	return reply.Page{Data: rest, Total: len(all)}
}

func stopTask(c *api.Call) (any, error) {
	t, err := findTask(c, "Sys.Modify")
	if t == nil {
		return nil, reply.FirstError(err, reply.BadParam("upid", "no such task"))
	}
	t.Stop(task.ErrInterrupted)
	_, err = c.WaitUntil(task.LockTimeout, t.Done)
	return nil, err
}

func listTasks(c *api.Call) (any, error) {
	auditor := c.May("/nodes/"+c.Host.Name, "Sys.Audit")
	entries := []reply.Object{}
	for _, t := range slices.Backward(c.Runner.All) {
		if t.Host == c.Host && (auditor || c.OwnsTask(t.User)) && selects(c, t) {
			entries = append(entries, taskListEntry(t))
		}
	}
	return page(c, entries), nil
}

func selects(c *api.Call, t *task.Task) bool {
	source, started := cmp.Or(c.Text("source"), "archive"), int(t.Started.Unix())
	inSource := source == "all" || t.Done() == (source == "archive")
	hasOutcome := (!c.Flag("errors") || t.Outcome() != "ok") && (!c.Has("statusfilter") || slices.Contains(c.List("statusfilter"), t.Outcome()))
	hasSubject := (!c.Has("typefilter") || c.Text("typefilter") == t.Kind) && (!c.Has("vmid") || c.Text("vmid") == t.ID)
	byUser := strings.Contains(strings.ToLower(t.User), strings.ToLower(c.Text("userfilter")))
	inPeriod := started >= c.Number("since") && started <= c.NumberOr("until", started)
	return inSource && hasOutcome && hasSubject && byUser && inPeriod
}

func listClusterTasks(c *api.Call) (any, error) {
	auditor := c.May("/", "Sys.Audit")
	entries := []reply.Object{}
	for _, t := range slices.Backward(c.Runner.All) {
		if auditor || c.OwnsTask(t.User) {
			o := taskListEntry(t)
			delete(o, "pid")
			delete(o, "pstart")
			if o["saved"] = strconv.Itoa(reply.Bit(t.Done())); !t.Done() {
				delete(o, "status")
			}
			entries = append(entries, o)
		}
	}
	return entries, nil
}
