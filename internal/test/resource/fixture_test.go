package resource

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
)

// start runs a simulator for a parallel test, and a workspace on it whose commands share one provider.
func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, *testenv.Workspace) {
	t.Parallel()
	sim := testenv.Start(t, options...)
	return sim, reattach.Provider(t, sim.Workspace(t))
}

// withAuditor adds the token Sim.TokenOf("auditor"), which may read everything.
var withAuditor = testenv.WithToken("auditor", testenv.Grant{Path: "/", Role: "PVEAuditor"})

// block is one resource.
func block(kind, label string, lines ...string) string {
	return fmt.Sprintf("resource %q %q {\n%s\n}\n", kind, label, strings.Join(lines, "\n"))
}

func importBlock(address, id string) string {
	return fmt.Sprintf("import {\nto = %s\nid = %q\n}\n", address, id)
}

// printedImport is the import block that an error ends with, with the failed resource's name filled in.
func printedImport(failure testenv.Diagnostic) string {
	_, label, _ := strings.Cut(failure.Address, ".")
	return strings.Replace(regexp.MustCompile(`(?s)import \{.*\}`).FindString(failure.Detail), "NAME", label, 1) + "\n"
}

// awaitOrFail returns once reached is closed, unless the command ends first.
func awaitOrFail(t *testing.T, run *testenv.Running, reached <-chan struct{}) {
	t.Helper()
	select {
	case <-reached:
	case <-run.Done():
		t.Fatalf("the command ended early: %s", run.Wait())
	}
}
