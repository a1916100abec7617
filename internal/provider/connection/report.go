package connection

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/permission"
)

// report gathers a plan's refusals between the two pve_privilege_report data sources, for a precondition
// to raise. A destroy first plans the configuration as it stands. It goes on past a failed
// precondition, but a resource's error would stop it.
type report struct {
	mu sync.Mutex
	// open counts the reports that have begun and not ended. Modules that share a provider share the refusals.
	open     int
	refusals []string
	// inputNames are what SetInputNames was told, and faults the refusals that name an input.
	inputNames map[string]map[string]string
	faults     input.Faults
	deferred   map[string]func(context.Context)
}

// BeginReport makes HoldBack gather refusals, and what root has to do, until EndReport.
func (s *Set) BeginReport() {
	s.report.mu.Lock()
	defer s.report.mu.Unlock()
	if s.report.open++; s.permissions != nil {
		s.permissions.BeginReport()
	}
}

// Reporting tells that a report is open. None is in the last pass of a destroy's plan, which reads no data source.
func (s *Set) Reporting() bool {
	s.report.mu.Lock()
	defer s.report.mu.Unlock()
	return s.report.open > 0
}

// EndReport does the work that AtEndOfReport kept, and returns what was gathered, or "".
func (s *Set) EndReport(ctx context.Context) string {
	s.runDeferred(ctx)
	s.report.mu.Lock()
	defer s.report.mu.Unlock()
	paragraphs := slices.Sorted(slices.Values(s.report.refusals))
	s.report.open, s.report.refusals, s.report.faults = max(s.report.open-1, 0), nil, nil
	if s.permissions != nil {
		paragraphs = append(paragraphs, s.permissions.EndReport())
	}
	return strings.TrimSpace(strings.Join(paragraphs, "\n\n"))
}

// HoldBack moves the refusals and missing privileges in a plan's error to the open report, and
// returns the rest. Without a report it returns all of it.
func (s *Set) HoldBack(ctx context.Context, err error) error {
	if !s.Reporting() {
		return err
	}
	var rest []error
	for _, part := range problem.Parts(err) {
		if p, ok := errors.AsType[*problem.Problem](part); ok && p.Refusal {
			s.report.hold(ctx, p)
		} else {
			rest = append(rest, part)
		}
	}
	if s.permissions == nil {
		return errors.Join(rest...)
	}
	return s.permissions.HoldBack(ctx, errors.Join(rest...))
}

func (r *report) hold(ctx context.Context, p *problem.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if text := p.Summary + ". " + p.Detail; !slices.Contains(r.refusals, text) {
		r.refusals = append(r.refusals, text)
		// -target, or another resource's error, can keep the report from ending.
		problem.Warn(ctx, problem.New(p.Summary,
			"The error at the end of the plan has the way out. A destroy goes ahead. With a -target inside the module, the plan has no such error, and the apply may go ahead too."))
	}
}

// HeldBack returns the report so far as an error, or nil. No change may start while there is one.
func (s *Set) HeldBack() error {
	s.report.mu.Lock()
	defer s.report.mu.Unlock()
	var err error
	if len(s.report.refusals) > 0 {
		err = problem.New("This change is refused", "%s", strings.Join(s.report.refusals, "\n\n"))
	}
	if s.permissions == nil {
		return err
	}
	return errors.Join(err, s.permissions.HeldBack())
}

// NoteEdit records that this run is no destroy. A refresh shows that, and so does the plan of a resource
// that is to exist: a destroy does both in an earlier pass, with another provider process.
func (s *Set) NoteEdit() {
	s.edit.Store(true)
}

// Editing tells the plan of a delete that it belongs to an edit of the configuration, and not to a destroy.
// Terraform 1.11 plans the delete before it refreshes that resource, so without a report it can
// tell only from another resource of this provider, such as one that the node depends on.
func (s *Set) Editing() bool { return s.edit.Load() || s.Reporting() }

// AtEndOfReport keeps some work for the end of the report, when every node has been planned. Of the calls
// with one key, the last counts. It returns false, and keeps nothing, if no report is open.
func (s *Set) AtEndOfReport(key string, work func(context.Context)) bool {
	s.report.mu.Lock()
	defer s.report.mu.Unlock()
	if s.report.open == 0 {
		return false
	}
	if s.report.deferred == nil {
		s.report.deferred = map[string]func(context.Context){}
	}
	s.report.deferred[key] = work
	return true
}

func (s *Set) runDeferred(ctx context.Context) {
	s.report.mu.Lock()
	later := s.report.deferred
	s.report.deferred = nil
	s.report.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(later)) {
		later[key](ctx)
	}
}

// SetInputNames tells which input of a module each attribute comes from, by the name of the resource.
// A name that ends in "-*" stands for a pool's nodes.
func (s *Set) SetInputNames(names map[string]map[string]string) {
	s.report.mu.Lock()
	defer s.report.mu.Unlock()
	if s.report.inputNames == nil {
		s.report.inputNames = map[string]map[string]string{}
	}
	maps.Copy(s.report.inputNames, names)
}

func (r *report) inputsOf(name string) map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if inputs, found := r.inputNames[name]; found {
		return inputs
	}
	return r.inputNames[name[:strings.LastIndex(name, "-")+1]+"*"]
}

// NameModuleInputs rewrites an error to name the module's input in place of the attribute, if the resource
// belongs to a module. Unlike HoldBackFor it returns the error, which so stops a plan with -target too.
func (s *Set) NameModuleInputs(name string, err error) error {
	inputs, parts := s.report.inputsOf(name), problem.Parts(err)
	for i, part := range parts {
		if p, ok := errors.AsType[*problem.Problem](part); ok && inputs != nil && p.Attribute != "" {
			fault := input.Rename(inputs, p.Attribute, p.Summary, p.Detail)
			parts[i] = &problem.Problem{Summary: fault.Path + " is refused", Detail: fault.Text, Cause: p}
		}
	}
	return errors.Join(parts...)
}

// HoldBackFor is HoldBack for a resource that may be a module's. What is wrong with one of its attributes is
// then reported as a fault of the module's input, once however many nodes share that.
func (s *Set) HoldBackFor(ctx context.Context, name string, err error) error {
	// What comes with a missing privilege may only follow from it, and the commands say so.
	if !s.Reporting() || permission.RootCanFix(err) {
		return s.HoldBack(ctx, err)
	}
	inputs := s.report.inputsOf(name)
	var rest []error
	for _, part := range problem.Parts(err) {
		if p, ok := errors.AsType[*problem.Problem](part); ok && inputs != nil && p.Attribute != "" && !p.Refusal {
			s.report.holdFault(ctx, input.Rename(inputs, p.Attribute, p.Summary, p.Detail))
		} else {
			rest = append(rest, part)
		}
	}
	return s.HoldBack(ctx, errors.Join(rest...))
}

func (r *report) holdFault(ctx context.Context, fault input.Fault) {
	r.mu.Lock()
	first := len(r.faults.With(input.Faults{fault})) > len(r.faults)
	if first {
		r.faults = append(r.faults, fault)
	}
	r.mu.Unlock()
	if first {
		r.hold(ctx, problem.New(fault.Path+" is refused", "%s", fault.Text))
	}
}
