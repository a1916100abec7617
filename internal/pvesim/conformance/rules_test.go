package conformance

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// notServed lists the calls that pvesim does not serve. A call that Proxmox accepted leaves state
// that pvesim lacks; leaves says which later calls then cannot be compared either. There, ID stands
// for the guest or file that the call named.
var notServed = []struct{ subject, calls, leaves string }{
	{"host firewalls", `^\w+ /nodes/\w+/firewall\b`, ``},
	{"migration preconditions", `^GET \S*/migrate\?`, ``},
	{"corosync, realms and passwords", `^\w+ /(cluster/config|access/domains|access/password)\b`, ``},
	{"the web interface's format", `^\w+ /api2/extjs/`, ``},
}

// unserved tracks what the skipped calls of one scenario have put out of reach.
type unserved struct {
	tainted []*regexp.Regexp
	tasks   []string
}

var (
	namedObject = regexp.MustCompile(`/qemu/(\d+)|\bvm:(\d+)|\bfilename:([^\s\]]+)`)
	createdVM   = regexp.MustCompile(`^POST \S*/qemu\?.*\bvmid:(\d+)`)
)

func (u *unserved) skips(e exchange, failedTasks map[string]bool) bool {
	call := e.call() + "?" + fmt.Sprint(e.Params)
	if slices.ContainsFunc(u.tasks, func(upid string) bool { return strings.Contains(call, upid) }) {
		return true
	}
	skip := slices.ContainsFunc(u.tainted, func(pattern *regexp.Regexp) bool { return pattern.MatchString(call) })
	accepted := e.Status == http.StatusOK && e.Method != http.MethodGet && !failedTasks[fmt.Sprint(e.data())]
	if m := createdVM.FindStringSubmatch(call); skip && accepted && m != nil {
		u.tainted = append(u.tainted, regexp.MustCompile(`/qemu/`+m[1]+`\b|vmid:`+m[1]+`\b`))
	}
	for _, rule := range notServed {
		if matched, _ := regexp.MatchString(rule.calls, call); !matched {
			continue
		}
		skip = true
		if accepted && rule.leaves != "" {
			id := "nothing"
			if m := namedObject.FindStringSubmatch(call); m != nil {
				id = regexp.QuoteMeta(m[1] + m[2] + m[3])
			}
			u.tainted = append(u.tainted, regexp.MustCompile(strings.ReplaceAll(rule.leaves, "ID", id)))
		}
	}
	if upid, ok := e.data().(string); ok && skip && strings.HasPrefix(upid, "UPID:") {
		u.tasks = append(u.tasks, upid)
	}
	return skip
}

// knownDifferences are counted as mismatches but do not fail the test. Each pattern is searched in
// "METHOD path -> recorded body".
var knownDifferences = []struct{ pattern, reason string }{
	{`^GET \S*/tasks -> .*status:RUNNING.*type:qmstart`, "an instant start has ended before the list is read"},
	{`^GET /cluster/resources -> .*status:unknown type:node`, "a host's figures were missing for a moment while recording"},
}

func knownDifference(e exchange) string {
	for _, known := range knownDifferences {
		if matched, _ := regexp.MatchString(known.pattern, e.call()+" -> "+fmt.Sprint(e.Body)); matched {
			return known.reason
		}
	}
	return ""
}

// newerThanSchema is true of what the recorded release has and the published schema has not yet.
func newerThanSchema(e exchange) bool { return e.Params["regenerate"] != nil }
