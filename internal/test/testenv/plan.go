package testenv

import (
	"encoding/json"
	"maps"
)

// PlanFile is where Plan saves, below the workspace's Dir. Apply(PlanFile) applies it.
const PlanFile = "saved.tfplan"

// Plan is a saved plan.
type Plan struct {
	*Result
	workspace *Workspace
	shown     string
}

// Change is what a plan does to one resource.
type Change struct {
	Actions       []string
	Before, After Value
	// AfterUnknown is true wherever After is known only at apply.
	AfterUnknown Value `json:"after_unknown"`
}

// Plan makes a plan that must succeed.
func (w *Workspace) Plan(args ...string) *Plan {
	w.t.Helper()
	return &Plan{Result: w.Run("plan", append([]string{"-out=" + PlanFile}, args...)...), workspace: w}
}

// ExpectEmptyPlan wants no change to any resource or output.
func (w *Workspace) ExpectEmptyPlan(args ...string) *Result {
	w.t.Helper()
	const changesPresent = 2
	result := w.Try("plan", append([]string{"-detailed-exitcode", "-out=" + PlanFile}, args...)...)
	if result.ExitCode == changesPresent {
		w.t.Fatalf("the plan is not empty:\n%s", w.Run("show", "-no-color", PlanFile).Stdout)
	}
	return result.ExpectSuccess()
}

// ExpectActions wants exactly these Actions, such as {"pve_pool.a": "update"}.
func (p *Plan) ExpectActions(want map[string]string) *Plan {
	p.t.Helper()
	if !maps.Equal(p.Actions, want) {
		p.t.Fatalf("planned %v, want %v:\n%s", p.Actions, want, p.Text())
	}
	return p
}

// Text is the plan as a person reads it. Like JSON and Change, it must come before the next plan.
func (p *Plan) Text() string {
	p.t.Helper()
	return p.workspace.Run("show", "-no-color", PlanFile).Stdout
}

// JSON is the whole plan, with every value that it stores.
func (p *Plan) JSON() string {
	p.t.Helper()
	if p.shown == "" {
		p.shown = p.workspace.Run("show", "-json", PlanFile).Stdout
	}
	return p.shown
}

// Change returns the values of one resource, changed or not.
func (p *Plan) Change(address string) Change {
	p.t.Helper()
	var plan struct {
		Resources []struct {
			Address string
			Change  Change
		} `json:"resource_changes"`
	}
	must(p.t, json.Unmarshal([]byte(p.JSON()), &plan))
	for _, resource := range plan.Resources {
		if resource.Address == address {
			return resource.Change
		}
	}
	p.t.Fatalf("the plan has no %s", address)
	return Change{}
}
