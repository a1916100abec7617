package acceptance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/provider"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/need"
)

// The library takes its CLI, and the provider its connection, from the process's environment. So each
// scenario runs in a copy of the test binary, which this variable marks and tells where to keep its state.
const dirVariable = "TESTENV_ACCEPTANCE_DIR"

// inChild runs the scenario's steps if this process is such a copy, and tells whether it is.
func (s scenario) inChild(t *testing.T) bool {
	dir := os.Getenv(dirVariable)
	if dir == "" {
		return false
	}
	interrupted, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	env := usersSettings(os.Environ())
	env[nameVariable], env[kubeconfigVariable] = os.Getenv(nameVariable), os.Getenv(kubeconfigVariable)
	c := newTarget(t, env)
	c.interrupted = interrupted.Done()
	steps := s.steps(c)
	steps[0].ConfigStateChecks = append(steps[0].ConfigStateChecks, stateCheck{c, func(stored state) {
		for _, name := range s.covers {
			if !stored.types[name] {
				t.Errorf("the scenario is to cover %s, and its first step makes none", name)
			}
		}
	}})
	for i, step := range steps {
		// Not the TestCase's: the library installs a step's modules only if the step names its providers.
		steps[i].ProtoV6ProviderFactories = factories
		steps[i].PreConfig = func() {
			if interrupted.Err() != nil {
				t.Fatalf("interrupted before step %d", i+1)
			}
			if i == 0 {
				linkStateDir(t, dir)
			}
			if step.PreConfig != nil {
				step.PreConfig()
			}
		}
	}
	resource.Test(t, resource.TestCase{Steps: steps, WorkingDir: dir})
	return true
}

var factories = map[string]func() (tfprotov6.ProviderServer, error){
	"pve": func() (tfprotov6.ProviderServer, error) {
		return providerserver.NewProtocol6WithError(provider.New("test")())()
	},
}

const stateDir = "state"

// linkStateDir names the library's working directory while it is the only one. Each import adds another.
func linkStateDir(t *testing.T, dir string) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	if len(entries) != 1 {
		t.Fatalf("cannot tell which of %v will hold the state", entries)
	}
	must(t, os.Symlink(entries[0].Name(), filepath.Join(dir, stateDir)))
}

// attempt runs the current test's scenario in a child, and then sees to it that nothing is left. When ctx
// ends, so does the scenario, after the step that is under way.
func (c *target) attempt(ctx context.Context, cli testenv.CLI) error {
	before := c.inventory()
	dir, err := os.MkdirTemp("", c.name+"-")
	must(c.t, err)
	c.t.Logf("What this scenario makes has %s in its name. Its state is in %s until all of that is gone.", c.name, filepath.Join(dir, stateDir))

	failure := c.runChild(ctx, cli, dir)
	if failure != nil {
		if err := c.destroy(cli, filepath.Join(dir, stateDir)); err != nil {
			return errors.Join(failure, err)
		}
	}
	must(c.t, os.RemoveAll(dir))
	if left := c.leftovers(before); len(left) > 0 {
		return errors.Join(failure, fmt.Errorf("left in Proxmox: %q", left))
	}
	return failure
}

func (c *target) runChild(ctx context.Context, cli testenv.CLI, dir string) error {
	env := testenv.BaseEnv(c.t)
	maps.Copy(env, map[string]string{
		dirVariable: dir, "TF_ACC": "1", "TF_ACC_TERRAFORM_PATH": need.Program(c.t, string(cli)), "TF_ACC_PERSIST_WORKING_DIR": "1",
		"TF_ACC_PROVIDER_HOST": "terraform.local", "TF_ACC_PROVIDER_NAMESPACE": "pve-k8s",
	})
	self, err := os.Executable()
	must(c.t, err)
	child := exec.CommandContext(ctx, self, "-test.v", "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(c.t.Name()), "/", "$/^")+"$")
	child.Cancel = func() error { return child.Process.Signal(os.Interrupt) }
	output, err := c.execute(child, env)
	if err != nil || !strings.Contains(output, "--- PASS: "+c.t.Name()+" ") {
		return errors.Join(fmt.Errorf("the scenario did not pass:\n%s", output), err)
	}
	return nil
}

// destroy does what the library's own last step may not have: it gives up on any state with for_each, such as the module's.
func (c *target) destroy(cli testenv.CLI, dir string) error {
	if !exists(filepath.Join(dir, "terraform.tfstate")) {
		return nil
	}
	command := exec.Command(need.Program(c.t, string(cli)), "destroy", "-auto-approve", "-no-color")
	command.Dir = dir
	if output, err := c.execute(command, testenv.NewWorkspace(c.t).Env); err != nil {
		return fmt.Errorf("cleaning up failed (%w):\n%s\nMend the cause and run `make install`. Then, in %s: %s init && %[4]s destroy", err, output, dir, cli)
	}
	return nil
}

// execute runs a command with the target's settings, out of reach of the terminal's Ctrl-C.
func (c *target) execute(command *exec.Cmd, env map[string]string) (string, error) {
	group, err := daemon.NewGroup("testenv-acceptance")
	must(c.t, err)
	defer group.Close()
	group.Adopt(command)
	maps.Copy(env, c.env)
	command.Env = testenv.Environ(env)
	output, err := command.CombinedOutput()
	return string(output), err
}
