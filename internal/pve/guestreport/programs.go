package guestreport

import (
	_ "embed" // for the guest's programs
	"strings"
)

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
