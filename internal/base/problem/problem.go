// Package problem describes what went wrong in the user's terms, without importing Terraform.
package problem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Problem is an error or a warning that names its cause and ends with the way out.
type Problem struct {
	// Attribute is the path as a user writes it, such as networks[0].bridge or
	// data_disks["logs"].storage. It is empty when no attribute is to blame.
	Attribute string
	// Summary is one line. Terraform folds warnings that share it, so it names the object.
	Summary string
	Detail  string
	Cause   error
	// Refusal tells that an edit is refused for what it would cost, which is no reason to stop a destroy.
	Refusal bool
}

// At returns a problem with one attribute. The format may wrap a cause with %w.
func At(attribute, summary, format string, args ...any) *Problem {
	detail := fmt.Errorf(format, args...)
	return &Problem{Attribute: attribute, Summary: summary, Detail: detail.Error(), Cause: detail}
}

// New returns a problem that no single attribute is to blame for.
func New(summary, format string, args ...any) *Problem {
	return At("", summary, format, args...)
}

func (p *Problem) Error() string { return p.Summary + ": " + p.Detail }

func (p *Problem) Unwrap() error { return p.Cause }

// WithCause sets what errors.Is finds in the problem, in place of anything that its detail wraps.
func (p *Problem) WithCause(cause error) *Problem {
	p.Cause = cause
	return p
}

// Refuse is At for an edit that would cost data, quorum or service.
func Refuse(attribute, summary, format string, args ...any) *Problem {
	p := At(attribute, summary, format, args...)
	p.Refusal = true
	return p
}

// Parts takes an errors.Join apart, at any depth. An error with several %w unwraps alike, but has
// words of its own that splitting it would lose.
func Parts(err error) (parts []error) {
	if err == nil {
		return nil
	}
	multiple, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(multiple.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	for _, part := range multiple.Unwrap() {
		parts = append(parts, Parts(part)...)
	}
	return parts
}

// Choices lists the values that would have worked.
func Choices(values []string) string {
	const most = 20
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	if len(values) > most {
		values = append(values[:most], "and more")
	}
	return cmp.Or(strings.Join(values, ", "), "(none is visible)")
}

// ImportHint is the way out for an object that exists and is not in this state. It ends in a block,
// so it goes last in a detail.
func ImportHint(resourceType, id string) string {
	return fmt.Sprintf("To manage it here, add this with this resource's address, and apply again:\n\n"+
		"  import {\n    to = %s.NAME\n    id = %q\n  }", resourceType, id)
}

// Warnings gathers what one operation has to say besides its result. It travels in the context
// because warnings arise deep down, in a task's log for one, and on paths that succeed.
type Warnings struct {
	mu   sync.Mutex
	list []*Problem
}

type warningsKey struct{}

// Collect returns a context in which Warn adds to the returned Warnings.
func Collect(ctx context.Context) (context.Context, *Warnings) {
	w := &Warnings{}
	return context.WithValue(ctx, warningsKey{}, w), w
}

// Warn records p once, if the context collects warnings.
func Warn(ctx context.Context, p *Problem) {
	w, ok := ctx.Value(warningsKey{}).(*Warnings)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	same := func(q *Problem) bool { return q.Summary == p.Summary && q.Detail == p.Detail }
	if !slices.ContainsFunc(w.list, same) {
		w.list = append(w.list, p)
	}
}

// List returns the warnings in the order they arose.
func (w *Warnings) List() []*Problem {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.list)
}

// Unknown lists the attributes whose values a check cannot go by, as Problem.Attribute spells them.
type Unknown []string

// Has tells whether any of the attributes is unknown, in whole or in part.
func (u Unknown) Has(attributes ...string) bool {
	return slices.ContainsFunc(u, func(unknown string) bool {
		return slices.ContainsFunc(attributes, func(attribute string) bool { return Overlap(unknown, attribute) })
	})
}

// Overlap tells whether one attribute is the other, or lies within it.
func Overlap(a, b string) bool { return within(a, b) || within(b, a) }

func within(inner, outer string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// DropProblems drops the problems with unknown attributes, which were checked as if they were unset.
func (u Unknown) DropProblems(err error) error {
	return errors.Join(slices.DeleteFunc(Parts(err), func(part error) bool {
		p, ok := errors.AsType[*Problem](part)
		return ok && u.Has(p.Attribute)
	})...)
}

// Blamed returns the attributes that err finds fault with. Later checks can no more go by them than by unknown ones.
func Blamed(err error) (blamed Unknown) {
	for _, part := range Parts(err) {
		if p, ok := errors.AsType[*Problem](part); ok && p.Attribute != "" {
			blamed = append(blamed, p.Attribute)
		}
	}
	return blamed
}
