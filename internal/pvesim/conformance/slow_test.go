package conformance

import (
	"fmt"
	"net/http"
	"strings"

	"terraform-provider-pve/internal/pvesim"
)

// findSlowTasks notes the tasks that the recorder saw running, or stopped before it had seen them end.
func (r *replay) findSlowTasks(exchanges []exchange) {
	ended := map[string]bool{}
	for _, e := range exchanges {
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
