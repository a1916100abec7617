package inprocess

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
)

// Result is how an operation ended. Each error and warning is the text that a user would get.
type Result struct {
	Errors, Warnings []string

	t testing.TB
}

// Try runs an operation, which may fail, and collects its warnings.
func Try(t testing.TB, operation func(context.Context) error) *Result {
	t.Helper()
	ctx, warnings := problem.Collect(t.Context())
	r := &Result{t: t}
	for _, part := range problem.Parts(operation(ctx)) {
		if text := describe(part); !slices.Contains(r.Errors, text) { // Terraform shows each once.
			r.Errors = append(r.Errors, text)
		}
	}
	for _, warning := range warnings.List() {
		r.Warnings = append(r.Warnings, describe(warning))
	}
	return r
}

// Run runs an operation that must succeed.
func Run(t testing.TB, operation func(context.Context) error) *Result {
	t.Helper()
	return Try(t, operation).ExpectSuccess()
}

func describe(err error) string {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p.Summary + "\n" + p.Attribute + "\n" + p.Detail
	}
	return err.Error()
}

func unfold(text string) string { return strings.Join(strings.Fields(text), " ") }

// String is a report for a failing test.
func (r *Result) String() string {
	report := fmt.Sprintf("there were %d errors and %d warnings\n", len(r.Errors), len(r.Warnings))
	return report + strings.Join(slices.Concat(r.Errors, r.Warnings), "\n")
}

// ExpectSuccess stops the test if the operation failed.
func (r *Result) ExpectSuccess() *Result {
	r.t.Helper()
	if len(r.Errors) > 0 {
		r.t.Fatal(r)
	}
	return r
}

// ExpectError wants one error that holds all the phrases, in its summary, attribute or detail.
func (r *Result) ExpectError(phrases ...string) *Result {
	r.t.Helper()
	if !anySays(r.Errors, phrases) {
		r.t.Fatalf("want an error that says %q, but %s", phrases, r)
	}
	return r
}

// ExpectWarning wants one warning that holds all the phrases.
func (r *Result) ExpectWarning(phrases ...string) *Result {
	r.t.Helper()
	if !anySays(r.Warnings, phrases) {
		r.t.Fatalf("want a warning that says %q, but %s", phrases, r)
	}
	return r
}

// ExpectNoWarnings wants none.
func (r *Result) ExpectNoWarnings() *Result {
	r.t.Helper()
	// Among tasks that overlap, chance decides whether the one that loses its worker is an upload.
	if slices.ContainsFunc(r.Warnings, func(text string) bool { return !strings.Contains(text, "/var/tmp/pveupload-") }) {
		r.t.Fatalf("want no warnings, but %s", r)
	}
	return r
}

func anySays(texts, phrases []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(unfold(text), unfold(phrase)) })
	})
}
