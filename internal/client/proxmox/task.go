package proxmox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
)

const (
	// taskUnreachableLimit is how long a task's host may stay out of reach before we stop following it.
	taskUnreachableLimit = 5 * time.Minute
	logPageLines         = 5000
	logTailLines         = 10
)

// Task sends a request that starts a task, or that Proxmox may finish at once, and waits for the end.
func (c *Client) Task(ctx context.Context, method, path string, params url.Values) error {
	return c.run(ctx, request{method: method, path: path, params: params})
}

func (c *Client) run(ctx context.Context, r request) error {
	return r.retry(ctx, func() error {
		var upid Text
		if err := c.doOnce(ctx, r, &upid); err != nil || upid == "" {
			return err
		}
		return c.Wait(ctx, string(upid))
	})
}

// Wait follows a task to its end. One that ends with warnings has succeeded, and they are passed
// on with problem.Warn. If the end is not seen, the error satisfies IsOutcomeUnknown.
func (c *Client) Wait(ctx context.Context, upid string) error {
	fields := strings.Split(upid, ":")
	if len(fields) < 8 || fields[0] != "UPID" {
		return fmt.Errorf("%.200q is not the id of a Proxmox task", upid)
	}
	// Only the host in the id knows the task, whichever host the request named.
	path := Path("nodes", fields[1], "tasks", upid)
	exitStatus, err := c.exitStatus(ctx, path, fields[5])
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("Terraform was interrupted (%w)", err)
	}
	switch {
	case err != nil:
		return unknownOutcome{problem.New("The end of "+describeTask(upid)+" was not seen",
			"%w. The task may still be running: look at it with `pvenode task log '%s'` on %s, then run again.", err, upid, fields[1])}
	case exitStatus == "OK":
		return nil
	case strings.HasPrefix(exitStatus, "WARNINGS"):
		warnings := slices.DeleteFunc(c.taskLog(ctx, path), func(line string) bool { return !strings.Contains(line, "WARN:") })
		problem.Warn(ctx, problem.New("Proxmox finished "+describeTask(upid)+" with warnings",
			"%s", strings.Join(append(warnings, "The whole log is that of "+upid), "\n")))
		return nil
	}
	log := c.taskLog(ctx, path)
	failed := &TaskError{UPID: upid, ExitStatus: exitStatus, LogTail: log[max(len(log)-logTailLines, 0):]}
	if containsAny(exitStatus, noQuorum) {
		return explainQuorum(failed)
	}
	return failed
}

// exitStatus expects a task to run for as long as the last of its kind was seen running.
func (c *Client) exitStatus(ctx context.Context, path, kind string) (string, error) {
	var task struct{ Status, ExitStatus Text }
	began, lastHeard := time.Now(), time.Now()
	stored, _ := c.taskTimes.Load(kind)
	expected, _ := stored.(time.Duration)
	err := wait.UntilExpected(ctx, expected, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, path+"/status", nil, &task)
		if err == nil && task.Status == "stopped" {
			c.taskTimes.Store(kind, lastHeard.Sub(began))
			return true, nil
		}
		if err == nil {
			lastHeard = time.Now()
			return false, nil
		}
		var refusal *APIError
		refused := errors.As(err, &refusal) && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests
		if refused || time.Since(lastHeard) > taskUnreachableLimit {
			// Not wrapped: callers must not take it for the answer to the request that began the task.
			return false, errors.New(strings.TrimSuffix(err.Error(), "."))
		}
		return false, nil
	})
	return string(task.ExitStatus), err
}

// taskLog returns the last page of the log, or as much as can be had: it only adds to a result
// that is already known.
func (c *Client) taskLog(ctx context.Context, path string) []string {
	r := request{method: http.MethodGet, path: path + "/log", params: url.Values{"limit": {strconv.Itoa(logPageLines)}}}
	reply, err := c.send(ctx, r)
	if err == nil && reply.Total > logPageLines {
		r.params.Set("start", fmt.Sprint(reply.Total-logPageLines))
		reply, err = c.send(ctx, r)
	}
	var entries []struct{ T Text }
	if err != nil || reply.decode(r, &entries) != nil {
		return nil
	}
	lines := make([]string, len(entries))
	for i, entry := range entries {
		lines[i] = string(entry.T)
	}
	return lines
}

// describeTask reads UPID:host:pid:pstart:starttime:type:id:user:.
func describeTask(upid string) string {
	fields := strings.Split(upid, ":")
	if len(fields) < 8 {
		return "the task"
	}
	return fmt.Sprintf("the task %s on %s", strings.TrimSpace(fields[5]+" "+fields[6]), fields[1])
}
