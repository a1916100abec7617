package faults

import (
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
)

var (
	importBlock = regexp.MustCompile(`(?s)import \{\n.*?\n *\}`)
	placeholder = regexp.MustCompile(`pve_\w+\.NAME`)
)

// converge does what a user would after a failure, and reports whether that took an import.
func (r *rig) converge() (imported bool) {
	r.awaitTasks()
	result := r.ws.Try("apply")
	if imported = result.ExitCode != 0; imported {
		r.ws.WriteFile("imports.tf", r.importsOffered(result))
		result = r.ws.Apply()
	}
	r.t.Logf("the next apply did %v: %s", result.Actions, result)
	// An apply that found nothing to do has shown an empty plan already.
	if len(result.Actions) > 0 {
		r.ws.ExpectEmptyPlan()
	}
	return imported
}

// importsOffered wants a block in every error, and fills in the address as the error says to.
func (r *rig) importsOffered(result *testenv.Result) string {
	var blocks []string
	for _, failure := range result.Errors {
		if block := importBlock.FindString(failure.Detail); block != "" {
			blocks = append(blocks, placeholder.ReplaceAllLiteralString(block, failure.Address)+"\n")
		}
	}
	if len(blocks) == 0 || len(blocks) < len(result.Errors) {
		r.t.Fatalf("the next apply neither converges nor offers an import: %s", result)
	}
	return strings.Join(blocks, "")
}

func (r *rig) awaitTasks() {
	await.For(r.t, "Proxmox's tasks to end", func() bool {
		return !slices.ContainsFunc(r.list("/cluster/tasks"), func(task record) bool { return task["endtime"] == "" })
	})
}
