package connection

import (
	"context"
	"errors"
	"maps"
	"strings"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/permission"
)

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
