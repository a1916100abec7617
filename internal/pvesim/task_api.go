package pvesim

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

func taskRoutes() []route {
	page := param.Set{"start": param.Int.Min(0), "limit": param.Int.Min(0)}
	filters := param.Set{
		"errors": param.Bool, "since": param.Int, "until": param.Int, "source": param.Enum("archive", "active", "all"),
		"statusfilter": param.String.List(), "typefilter": param.String, "userfilter": param.String, "vmid": param.VMID,
	}
	return []route{
		{"GET /cluster/tasks", nil, nil, listClusterTasks},
		{"GET " + nodePath + "/tasks", page.With(filters), nil, listTasks},
		{"GET " + nodePath + "/tasks/{upid}/status", nil, nil, taskStatus},
		{"GET " + nodePath + "/tasks/{upid}/log", page.With(param.Set{"download": param.Bool}), nil, taskLog},
		{"DELETE " + nodePath + "/tasks/{upid}", nil, nil, stopTask},
	}
}

var upidPattern = regexp.MustCompile(`^UPID:[a-zA-Z0-9-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s/]+:[^:\s/]*:([^:\s/]+):$`)

// ownsTask is true of a token's own tasks, and of a user's and all its tokens'.
func (j *job) ownsTask(owner string) bool {
	user, _ := acl.SplitToken(owner)
	return j.user == owner || j.user == user
}

// findTask returns nil for a well-formed UPID that the host does not know.
func (c *call) findTask(privilege string) (*task, error) {
	match := upidPattern.FindStringSubmatch(c.text("upid"))
	if match == nil {
		return nil, badParam("upid", "unable to parse worker upid")
	}
	if !c.ownsTask(match[1]) {
		if err := c.require("/nodes/"+c.host.Name, privilege); err != nil {
			return nil, err
		}
	}
	for _, t := range slices.Backward(c.tasks) {
		if t.upid == match[0] && t.host == c.host {
			return t, nil
		}
	}
	return nil, nil
}

func (t *task) describe() object {
	user, token := acl.SplitToken(t.user)
	o := object{
		"upid": t.upid, "node": t.host.Name, "pid": t.pid, "pstart": t.pstart,
		"starttime": t.started.Unix(), "type": t.kind, "id": t.id, "user": user,
	}
	setText(o, "tokenid", token)
	return o
}

func (t *task) listEntry() object {
	o := t.describe()
	if t.done() {
		o["status"], o["endtime"] = t.exitStatus, t.ended.Unix()
	} else {
		delete(o, "tokenid")
		o["status"], o["user"], o["saved"] = "RUNNING", t.user, "0"
	}
	return o
}

func taskStatus(c *call) (any, error) {
	t, err := c.findTask("Sys.Audit")
	if t == nil {
		return nil, firstError(err, badParam("upid", "no such task"))
	}
	o := t.describe()
	if o["status"] = "running"; t.done() {
		o["status"], o["exitstatus"] = "stopped", t.exitStatus
		t.seenEnded = true
	}
	return o, nil
}

func taskLog(c *call) (any, error) {
	t, err := c.findTask("Sys.Audit")
	if err != nil {
		return nil, err
	}
	texts := []string{"unable to open file - No such file or directory"}
	switch {
	case t == nil && c.release < 9:
		return counted{object{"n": 1, "t": texts[0]}, 1}, nil
	case t != nil && len(t.lines) == 0:
		texts = []string{"no content"}
	case t != nil:
		texts = t.lines
	}
	lines := []object{}
	for i, text := range texts {
		lines = append(lines, object{"n": i + 1, "t": text})
	}
	return c.page(lines), nil
}

func (c *call) page(all []object) counted {
	rest := all[min(c.number("start"), len(all)):]
	if limit := c.numberOr("limit", 50); limit > 0 && limit < len(rest) {
		rest = rest[:limit]
	}
	return counted{rest, len(all)}
}

func stopTask(c *call) (any, error) {
	t, err := c.findTask("Sys.Modify")
	if t == nil {
		return nil, firstError(err, badParam("upid", "no such task"))
	}
	t.stop(errInterrupted)
	_, err = c.until(lockTimeout, t.done)
	return nil, err
}

func listTasks(c *call) (any, error) {
	auditor := c.may("/nodes/"+c.host.Name, "Sys.Audit")
	entries := []object{}
	for _, t := range slices.Backward(c.tasks) {
		if t.host == c.host && (auditor || c.ownsTask(t.user)) && c.selects(t) {
			entries = append(entries, t.listEntry())
		}
	}
	return c.page(entries), nil
}

func (c *call) selects(t *task) bool {
	source, started := cmp.Or(c.text("source"), "archive"), int(t.started.Unix())
	return (source == "all" || t.done() == (source == "archive")) &&
		(!c.flag("errors") || t.outcome() != "ok") &&
		(!c.has("statusfilter") || slices.Contains(c.list("statusfilter"), t.outcome())) &&
		(!c.has("typefilter") || c.text("typefilter") == t.kind) &&
		(!c.has("vmid") || c.text("vmid") == t.id) &&
		strings.Contains(strings.ToLower(t.user), strings.ToLower(c.text("userfilter"))) &&
		started >= c.number("since") && started <= c.numberOr("until", started)
}

func listClusterTasks(c *call) (any, error) {
	auditor := c.may("/", "Sys.Audit")
	entries := []object{}
	for _, t := range slices.Backward(c.tasks) {
		if auditor || c.ownsTask(t.user) {
			o := t.listEntry()
			delete(o, "pid")
			delete(o, "pstart")
			if o["saved"] = strconv.Itoa(bit(t.done())); !t.done() {
				delete(o, "status")
			}
			entries = append(entries, o)
		}
	}
	return entries, nil
}
