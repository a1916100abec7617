// Package acceptance runs terraform-plugin-testing cases under both CLIs. Their target is the
// simulator with a real Kubernetes, or under `make testacc` the cluster that PVE_* names.
//
//	func TestAccPool(t *testing.T) {
//		acceptance.Run(t, func(t *testing.T, target acceptance.Target) resource.TestCase { … })
//	}
//
// A case must touch only Target.Name and Target's VMIDs, and its test's name must begin with TestAcc.
package acceptance

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/provider"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/testenv"
	"terraform-provider-pve/internal/testenv/kubeenv"
	"terraform-provider-pve/internal/testenv/need"
)

// Case builds the steps for a target. Run supplies the provider.
type Case func(t *testing.T, target Target) resource.TestCase

// The library takes its CLI, and the provider its connection, from the process's environment.
// So each case runs in a copy of the test binary, which this variable marks.
const childMark = "TESTENV_ACCEPTANCE_CHILD"

// Run runs a case under tofu and under terraform. The options apply to the simulator.
func Run(t *testing.T, build Case, options ...testenv.Option) {
	run(t, build, func(t *testing.T) map[string]string { return testenv.Start(t, options...).Env() })
}

// RunWithKubernetes is Run for a case that needs PVE_KUBECONFIG.
func RunWithKubernetes(t *testing.T, build Case, options ...testenv.Option) {
	run(t, build, func(t *testing.T) map[string]string {
		return testenv.Start(t, append([]testenv.Option{testenv.WithKubernetes(kubeenv.Start(t))}, options...)...).Env()
	})
}

func run(t *testing.T, build Case, simulate func(*testing.T) map[string]string) {
	for _, cli := range []testenv.CLI{testenv.Tofu, testenv.Terraform} {
		t.Run(string(cli), func(t *testing.T) {
			switch {
			case os.Getenv(childMark) != "":
				testCase := build(t, targetOf(t, providerEnv()))
				testCase.ProtoV6ProviderFactories = map[string]func() (tfprotov6.ProviderServer, error){
					"pve": func() (tfprotov6.ProviderServer, error) {
						return providerserver.NewProtocol6WithError(provider.New("test")())()
					},
				}
				resource.Test(t, testCase)
			case os.Getenv("TESTENV_REAL_CLUSTER") == "true":
				runChild(t, cli, providerEnv())
			default:
				t.Parallel()
				env := simulate(t)
				maps.Copy(env, simulatedTarget)
				runChild(t, cli, env)
			}
		})
	}
}

func runChild(t *testing.T, cli testenv.CLI, target map[string]string) {
	env := testenv.BaseEnv(t)
	maps.Copy(env, target)
	maps.Copy(env, map[string]string{
		childMark: "true", "TF_ACC": "1", "TF_ACC_TERRAFORM_PATH": need.Program(t, string(cli)),
		"TF_ACC_PROVIDER_HOST": "terraform.local", "TF_ACC_PROVIDER_NAMESPACE": "pve-k8s",
	})
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	group, err := daemon.NewGroup("testenv-acceptance")
	if err != nil {
		t.Fatal(err)
	}
	defer group.Close()
	child := exec.Command(self, "-test.v", "-test.run="+pattern)
	child.Env = testenv.Environ(env)
	group.Adopt(child)
	output, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("the case did not pass (%v):\n%s", err, output)
	}
}
