package skew

import (
	"errors"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

func TestAWorkersVersionGetsOneVerdictWheneverItIsPlanned(t *testing.T) {
	t.Parallel()
	names := []string{"cp-1", "cp-2"}
	for name, c := range map[string]struct {
		worker string
		// planned is what each control plane is to run. All run 1.33.0 now.
		planned []string
		refusal string
	}{
		"all are upgraded":         {"1.34.0", []string{"1.34.0", "1.34.0"}, ""},
		"one stays behind":         {"1.34.0", []string{"1.34.0", "1.33.0"}, "would be ahead"},
		"one names no version":     {"1.34.0", []string{"", "1.34.0"}, "would be ahead"},
		"two minor versions ahead": {"1.35.0", []string{"1.34.0", "1.34.0"}, "would be ahead"},
		"they leave it behind":     {"1.30.0", []string{"1.34.0", "1.34.0"}, "too far behind"},
	} {
		worker := spec.Node{Name: "w-1", Settings: spec.Settings{Role: mark.Worker, Bootstrap: spec.Bootstrap{Version: c.worker}}}
		for place := range len(names) + 1 {
			checks := new(Checker)
			order := checks.versions("lab")
			var err error
			for i := range len(names) + 1 {
				if i == place {
					then, _ := order.addWorker(plannedWorker{worker, map[string]string{"cp-1": "1.33.0", "cp-2": "1.33.0"}})
					err = errors.Join(err, checkFit(worker, then))
				}
				if i == len(names) {
					break
				}
				plane := spec.Node{Name: names[i], Settings: spec.Settings{Cluster: "lab", Role: mark.ControlPlane}}
				if c.planned[i] != "" {
					order.plan(plane, c.planned[i])
				}
				err = errors.Join(err, checks.FinishPlan(plane))
			}
			if (err == nil) != (c.refusal == "") || err != nil && strings.Count(err.Error(), c.refusal) != 1 {
				t.Errorf("%s, with the worker planned after %d control planes: got %v, want %q", name, place, err, c.refusal)
			}
		}
	}
}
