package conformance

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/pvesim"
)

var (
	shutdownTask = regexp.MustCompile(`^UPID:\S+:qm(?:shutdown|reboot):(\d+):\S+$`)
	stopTask     = regexp.MustCompile(`^UPID:\S+:qmstop:(\d+):\S+$`)
)

// findSlowTasks notes the tasks that the recorder saw running, or stopped before it had seen them
// end, and the shutdowns whose lock another call gave up waiting for, or that a stop overruled.
func (r *replay) findSlowTasks(exchanges []exchange) {
	ended := map[string]bool{}
	shutdowns := map[string]string{} // the latest UPID by the VM's lock file
	for _, e := range exchanges {
		if m := shutdownTask.FindStringSubmatch(fmt.Sprint(e.data())); m != nil {
			shutdowns["lock-"+m[1]+".conf"] = m[0]
		}
		for file, upid := range shutdowns {
			if !ended[upid] && !strings.Contains(e.Path, upid) && strings.Contains(fmt.Sprint(e.Reason, field(e.data(), "exitstatus")), file) {
				r.lastRunning[upid] = e.line
			}
		}
		if m := stopTask.FindStringSubmatch(fmt.Sprint(e.data())); m != nil && e.Params["overrule-shutdown"] != nil {
			if upid := shutdowns["lock-"+m[1]+".conf"]; upid != "" && !ended[upid] {
				r.lastRunning[upid] = e.line
			}
		}
		upid := fmt.Sprint(field(e.data(), "upid"))
		_, stopped, isTask := strings.Cut(e.Path, "/tasks/")
		switch status := field(e.data(), "status"); {
		case status == "running" && isTask:
			r.lastRunning[upid] = e.line
		case status == "stopped" && isTask:
			ended[upid] = true
		case isTask && e.Method == http.MethodDelete && e.Status == http.StatusOK && !ended[stopped]:
			r.lastRunning[stopped] = e.line
		}
	}
}

// stepHoldingTask keeps a slow task at work for as long as the recording shows it so, however slowly the replay runs.
func (r *replay) stepHoldingTask(e exchange) {
	if upid, ok := e.data().(string); ok && r.lastRunning[upid] > e.line {
		gate, last := make(chan struct{}), r.lastRunning[upid]
		r.gates[last] = append(r.gates[last], gate)
		defer r.server.Inject(pvesim.Fault{HoldTaskMidway: gate})()
	}
	r.step(e)
}
