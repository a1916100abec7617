package testenv

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Result is what a command printed and how it ended.
type Result struct {
	ExitCode         int
	Stdout, Stderr   string
	Errors, Warnings []Diagnostic
	// Actions maps each resource that the command planned to change to create, update, replace,
	// delete, read, move, import or the like.
	Actions map[string]string

	t       testing.TB
	command string
}

// Diagnostic is one error or warning.
type Diagnostic struct {
	Severity, Summary, Detail string
	// Address is the resource, and Snippet.Code the line of configuration that it points at.
	Address string
	Snippet struct{ Code string }
}

// String is all of the diagnostic's text, on one line.
func (d Diagnostic) String() string {
	return unfold(strings.Join([]string{d.Summary, d.Address, d.Snippet.Code, d.Detail}, " "))
}

func unfold(text string) string { return strings.Join(strings.Fields(text), " ") }

var plainHeading = regexp.MustCompile(`(?m)^(Error|Warning): (.*)$`)

func newResult(t testing.TB, command string, exitCode int, stdout, stderr string) *Result {
	r := &Result{ExitCode: exitCode, Stdout: stdout, Stderr: stderr, Actions: map[string]string{}, t: t, command: command}
	for decoder := json.NewDecoder(strings.NewReader(stdout)); ; {
		var message struct {
			Type        string
			Diagnostic  *Diagnostic
			Diagnostics []Diagnostic
			Change      struct {
				Action   string
				Resource struct{ Addr string }
			}
		}
		if decoder.Decode(&message) != nil {
			break
		}
		if message.Diagnostic != nil {
			r.add(*message.Diagnostic)
		}
		r.add(message.Diagnostics...)
		if message.Type == "planned_change" {
			r.Actions[message.Change.Resource.Addr] = message.Change.Action
		}
	}
	// Some commands, import among them, have no JSON form.
	for _, text := range []string{stdout, stderr} {
		details := plainHeading.Split(text, -1)[1:]
		for i, heading := range plainHeading.FindAllStringSubmatch(text, -1) {
			r.add(Diagnostic{Severity: strings.ToLower(heading[1]), Summary: heading[2], Detail: details[i]})
		}
	}
	return r
}

func (r *Result) add(diagnostics ...Diagnostic) {
	for _, d := range diagnostics {
		if d.Severity == "error" {
			r.Errors = append(r.Errors, d)
		} else if !strings.Contains(d.Summary, "development overrides") {
			r.Warnings = append(r.Warnings, d)
		}
	}
}

// String is a report for a failing test.
func (r *Result) String() string {
	report := fmt.Sprintf("%s exited with %d\n", r.command, r.ExitCode)
	for _, d := range slices.Concat(r.Errors, r.Warnings) {
		report += fmt.Sprintf("%s: %s\n", d.Severity, d)
	}
	if len(r.Errors) == 0 && r.ExitCode != 0 {
		report += r.Stdout
	}
	return report + r.Stderr
}

// ExpectSuccess stops the test if the command failed.
func (r *Result) ExpectSuccess() *Result {
	r.t.Helper()
	if r.ExitCode != 0 {
		r.t.Fatal(r)
	}
	return r
}

// FailedWith tells of a failure with one error that holds all the phrases, however they are folded.
// It searches the summary, the resource's address, the line pointed at and the detail.
func (r *Result) FailedWith(phrases ...string) bool {
	return r.ExitCode != 0 && anySays(r.Errors, phrases)
}

// ExpectError stops the test unless the command FailedWith the phrases.
func (r *Result) ExpectError(phrases ...string) *Result {
	r.t.Helper()
	if !r.FailedWith(phrases...) {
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
	if slices.ContainsFunc(r.Warnings, func(d Diagnostic) bool { return !strings.Contains(d.String(), "/var/tmp/pveupload-") }) {
		r.t.Fatalf("want no warnings, but %s", r)
	}
	return r
}

func anySays(diagnostics []Diagnostic, phrases []string) bool {
	return slices.ContainsFunc(diagnostics, func(d Diagnostic) bool {
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(d.String(), unfold(phrase)) })
	})
}
