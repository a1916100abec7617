package gate

import (
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// ReplacementLeasePrefix begins the name of the Lease that records a Replacement.
const ReplacementLeasePrefix = "terraform-provider-pve-awaited-"

// Action is what the caller has to do.
type Action int

const (
	// Wait means to ask again.
	Wait Action = iota
	// Go lets the node in.
	Go
	// Refuse fails the call, and leaves the node as it is.
	Refuse
)

// Verdict answers a request.
type Verdict struct {
	Action Action
	// AlreadyDown is true if the node goes because it is down anyway.
	AlreadyDown bool
	// ForCalls names the nodes whose calls are all that is waited for. A plan made with -target may lack them.
	ForCalls []string
	// Reason comes with a refusal, and with ForCalls for the case that they never come.
	Reason *problem.Problem
}

func rollStopped(r Request, failed string) *problem.Problem {
	return problem.New("The roll stopped at "+failed, "%s was left running. Mend what the error of %s names and apply again: the roll resumes there.", r.Name, failed)
}

func replacementMissing(r Request, name string) *problem.Problem {
	return problem.New(r.Name+" waits for the replacement of "+name,
		"Terraform has not created it, so %s was left running. Apply again to go on.\n\n"+
			"If this apply also creates or changes something that the nodes depend on, Terraform holds that back until all of them are destroyed: "+
			"apply it first, with -target. If %s is no longer wanted, run: kubectl -n kube-system delete lease %s", r.Name, name, ReplacementLeasePrefix+name)
}

func othersAreDown(r Request, down []Node) *problem.Problem {
	lines := make([]string, len(down))
	for i, n := range down {
		lines[i] = "  - " + n.Name + ": " + n.WhyDown
	}
	return problem.New(r.Name+" cannot go down while "+down[0].Name+" is",
		"It was left running, because of:\n%s\n\nBring those back, or replace or remove them, and apply again.", strings.Join(lines, "\n"))
}
