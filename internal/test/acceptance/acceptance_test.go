package acceptance

import (
	"context"
	"maps"
	"os"
	"os/signal"
	"slices"
	"testing"

	frameworkresource "github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-testing/helper/acctest"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/provider"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

type scenario struct {
	name string
	// covers are the resources that it tests.
	covers []string
	// optIn is a variable without which it does not run on a real cluster, and effect is the reason.
	optIn, effect string
	kubernetes    kubernetesNeed
	steps         func(*target) []resource.TestStep
}

// kubernetesNeed is what a scenario finds in kubeconfigVariable. It is never a cluster of the user's.
type kubernetesNeed int

const (
	noKubernetes kubernetesNeed = iota
	// emptyKubernetes is an API server on this machine.
	emptyKubernetes
	// guestsKubernetes is the one that simulated VMs join. Real VMs make their own, and it is unset.
	guestsKubernetes
)

var scenarios = []scenario{
	moduleScenario, cleanupScenario, nodeScenario, snapshotScenario, haScenario, templateScenario, tokenScenario, sdnScenario, cephScenario, poolScenario,
}

var touchNoProxmox = map[string]string{
	"pve_talos_gate": "It only waits on Kubernetes and etcd.",
}

var clis = []testenv.CLI{testenv.Tofu, testenv.Terraform}

func TestAcc(t *testing.T) {
	if os.Getenv("TESTENV_REAL_CLUSTER") == "true" {
		runOnRealCluster(t)
		return
	}
	t.Parallel()
	for i, s := range scenarios {
		// For speed, the scenarios share out the four pairs of a CLI and a release.
		cli, release := clis[i%2], 9-i/2%2
		t.Run(s.name+"/"+string(cli), func(t *testing.T) {
			if s.inChild(t) {
				return
			}
			t.Parallel()
			sim := simulate(t, s.kubernetes, testenv.WithRelease(release))
			sim.expectNoTrace(func() { must(t, sim.attempt(t.Context(), cli)) })
		})
	}
}

// runOnRealCluster runs one scenario at a time, each under both CLIs.
func runOnRealCluster(t *testing.T) {
	root, err := daemon.ModuleRoot()
	must(t, err)
	user := usersSettings(os.Environ()).anchored(root, os.Getenv("HOME"))
	_, err = user.check()
	must(t, err)
	if err := testenv.NewAPI(t, user).Try(nil, "GET", "/version"); err != nil {
		t.Fatalf("Proxmox cannot be asked. Check PVE_ENDPOINT, PVE_API_TOKEN and PVE_CA_CERTIFICATE: %v", err)
	}
	interrupted, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	if os.Getenv(dirVariable) == "" {
		defer context.AfterFunc(interrupted, func() {
			t.Log("Cleaning up after the step that is under way. Another Ctrl-C stops at once, and leaves what has been made.")
			stop()
		})()
	}
	var names []string
	matched := false
	for _, s := range slices.Backward(scenarios) {
		names = append(names, s.name)
		for _, cli := range clis {
			if interrupted.Err() != nil {
				t.Fatal("interrupted")
			}
			t.Run(s.name+"/"+string(cli), func(t *testing.T) {
				matched = true
				if s.inChild(t) {
					return
				}
				if s.optIn != "" && !user.allows(s.optIn) {
					t.Skipf("It needs %s, because %s.", s.optIn, s.effect)
				}
				env := user.named()
				env["TESTENV_REAL_CLUSTER"] = "true"
				if s.kubernetes == emptyKubernetes {
					env[kubeconfigVariable] = kubeenv.Start(t).KubeconfigFile()
				}
				must(t, newTarget(t, env).attempt(interrupted, cli))
			})
		}
	}
	if !matched {
		t.Fatalf("CASE names no scenario. Choose one of %q.", names)
	}
}

// named is a copy of s with a new name for what a scenario makes.
func (s settings) named() settings {
	env := maps.Clone(s)
	env[nameVariable] = "acc" + acctest.RandString(5)
	return env
}

func TestEveryResourceHasAnAcceptanceScenarioOrAReason(t *testing.T) {
	for _, construct := range provider.New("test")().Resources(t.Context()) {
		var metadata frameworkresource.MetadataResponse
		construct().Metadata(t.Context(), frameworkresource.MetadataRequest{ProviderTypeName: "pve"}, &metadata)
		covered := slices.ContainsFunc(scenarios, func(s scenario) bool { return slices.Contains(s.covers, metadata.TypeName) })
		if excused := touchNoProxmox[metadata.TypeName] != ""; covered == excused {
			t.Errorf("%s needs either a scenario or a reason; it has a scenario: %t, a reason: %t", metadata.TypeName, covered, excused)
		}
	}
}
