// Package problem describes what went wrong in the user's terms, without importing Terraform.
package problem

import (
	"errors"
	"fmt"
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
