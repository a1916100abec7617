// Package guestreport is how a guest tells the provider about its first boot: the programs that
// publish the report through the guest agent, and the reading of it.
package guestreport

import (
	_ "embed" // for the guest's programs
	"net/url"
	"strings"
	"unicode"
)

// State is what a guest says of its setup.
type State string

// The states. A guest says nothing before its setup begins and after it has succeeded, and one
// that runs other first-boot data never does.
const (
	Nothing State = ""
	// Running includes a step that has failed and is being tried again.
	Running State = "pve-k8s-running"
	Failed  State = "pve-k8s-failed"
)

// maxLength bounds what a guest can put into an error. Our own programs stay below it.
const maxLength = 16 << 10

// Report is what a guest says of its setup, in full. The guest has taken the secrets out of it.
type Report struct {
	State State
	// Cause is set when the setup has failed.
	Cause string
	// Log is the last lines that the setup printed.
	Log []string
}

// Parse reads the VARIANT_ID and VARIANT of a guest's os-release.
func Parse(variantID, variant string) Report {
	state := State(variantID)
	if state != Running && state != Failed {
		return Report{}
	}
	if decoded, err := url.PathUnescape(variant); err == nil {
		variant = decoded
	}
	lines := strings.Split(strings.Map(printable, variant[:min(len(variant), maxLength)]), "\n")
	return Report{State: state, Cause: lines[0], Log: lines[1:]}
}

// printable keeps a guest from sending control sequences to the user's terminal.
func printable(r rune) rune {
	if r == '\n' || unicode.IsPrint(r) {
		return r
	}
	return ' '
}

// Tail is the log as a paragraph to append to a message, or empty. Terraform does not wrap indented lines.
func (r Report) Tail() string {
	if len(r.Log) == 0 {
		return ""
	}
	return "\n\nIts /var/log/cloud-init-output.log ends:\n  " + strings.Join(r.Log, "\n  ")
}

// LastLine is empty when there is no log.
func (r Report) LastLine() string {
	if len(r.Log) == 0 {
		return ""
	}
	return r.Log[len(r.Log)-1]
}

// Directory is where a node's bootstrap keeps the programs.
const Directory = "/usr/local/lib/pve-k8s/"

var (
	//go:embed guest/report.py
	reportProgram string
	//go:embed guest/redact.py
	redactProgram string
	//go:embed guest/responder.py
	responderProgram string
)

// Programs returns, by name, the files that a guest needs in one directory. It runs report.py.
func Programs() map[string]string {
	return map[string]string{"report.py": reportProgram, "redact.py": redactProgram, "responder.py": responderProgram}
}

// IsIn reports whether user data carries the programs.
func IsIn(userData string) bool { return strings.Contains(userData, Directory+"report.py") }
