package testenv

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// CLI is the name of a program that runs configurations.
type CLI string

// The two CLIs.
const (
	Tofu      CLI = "tofu"
	Terraform CLI = "terraform"
)

// UnderEachCLI runs steps under both CLIs in turn. It is for steps that change nothing, so that they need only one cluster.
func (w *Workspace) UnderEachCLI(steps func()) {
	defer w.Using(w.cli)
	for _, cli := range []CLI{Tofu, Terraform} {
		w.Using(cli)
		steps()
	}
}

// EachCLI runs test in parallel under both CLIs. Hand cli to Workspace.Using.
func EachCLI(t *testing.T, test func(t *testing.T, cli CLI)) {
	for _, cli := range []CLI{Tofu, Terraform} {
		t.Run(string(cli), func(t *testing.T) {
			t.Parallel()
			test(t, cli)
		})
	}
}

// RequiredProviders is the block that a workspace has already, and that a child module needs too.
const RequiredProviders = `terraform {
  required_providers {
    pve = { source = "` + ProviderAddress + `" }
  }
}
`

// Workspace is a directory with a configuration and its state. It needs no init; after writing
// a module block, call Run("get").
type Workspace struct {
	Dir string
	// Env is the whole environment of the CLI and the provider. Edit it between runs.
	Env map[string]string
	// SharedProvider returns a value for TF_REATTACH_PROVIDERS. The package reattach sets it.
	SharedProvider func() string

	t   testing.TB
	cli CLI
}

// NewWorkspace makes a workspace that knows of no Proxmox. Most tests want Sim.Workspace.
func NewWorkspace(t testing.TB) *Workspace {
	t.Helper()
	provider, err := plugin()
	must(t, err)
	w := &Workspace{Dir: t.TempDir(), Env: BaseEnv(t), t: t, cli: Tofu}
	// An override spares the init, and the checksum of the provider before every command.
	settings := fmt.Sprintf("provider_installation {\n  dev_overrides { %q = %q }\n}\n", ProviderAddress, provider.Dir)
	w.Env["TF_CLI_CONFIG_FILE"] = filepath.Join(w.Env["HOME"], "cli.tfrc")
	must(t, os.WriteFile(w.Env["TF_CLI_CONFIG_FILE"], []byte(settings), 0o600))
	w.WriteFile("versions.tf", RequiredProviders)
	return w
}

// AddProvider lets the configuration use another provider, whose binary is in dir.
func (w *Workspace) AddProvider(name, source, dir string) {
	w.t.Helper()
	file := w.Env["TF_CLI_CONFIG_FILE"]
	settings, err := os.ReadFile(file)
	must(w.t, err)
	overrides := strings.Replace(string(settings), "dev_overrides {", fmt.Sprintf("dev_overrides {\n%q = %q\n", source, dir), 1)
	must(w.t, os.WriteFile(file, []byte(overrides), 0o600))
	w.WriteFile("versions.tf", strings.Replace(w.ReadFile("versions.tf"), "required_providers {", fmt.Sprintf("required_providers {\n%s = { source = %q }", name, source), 1))
}

// BaseEnv is an environment for a child process, with an empty home and nothing ambient but PATH.
func BaseEnv(t testing.TB) map[string]string {
	t.Helper()
	// Not t.TempDir: the plugin's socket goes here, and a socket's path must be short.
	home, err := os.MkdirTemp("", "home")
	must(t, err)
	races := filepath.Join(home, "race")
	t.Cleanup(func() {
		failOnRaceReports(t, races)
		must(t, os.RemoveAll(home))
	})
	return map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": home, "TMPDIR": home,
		"CHECKPOINT_DISABLE": "1", "TF_IN_AUTOMATION": "1", "TF_INPUT": "0",
		// These save time: each start of a plugin makes two certificates, and much garbage.
		"TF_DISABLE_PLUGIN_TLS": "1", "GOGC": "off", "GOMEMLIMIT": "512MiB",
		// Tests outnumber the cores, so more threads would only spin.
		"GOMAXPROCS": cmp.Or(os.Getenv("GOMAXPROCS"), "1"),
		// The CLI swallows what a provider built with the race detector prints.
		"GORACE": "atexit_sleep_ms=0 log_path=" + races,
	}
}

func failOnRaceReports(t testing.TB, prefix string) {
	reports, err := filepath.Glob(prefix + ".*")
	must(t, err)
	for _, path := range reports {
		report, err := os.ReadFile(path)
		must(t, err)
		t.Errorf("the provider has a data race:\n%s", report)
	}
}

// Environ turns variables into the form that exec.Cmd takes.
func Environ(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

// Using switches to another CLI.
func (w *Workspace) Using(cli CLI) *Workspace {
	w.cli = cli
	return w
}

// Write replaces main.tf.
func (w *Workspace) Write(config string) *Workspace {
	w.t.Helper()
	w.WriteFile("main.tf", config)
	return w
}

// Writef is Write with fmt.Sprintf.
func (w *Workspace) Writef(format string, args ...any) *Workspace {
	w.t.Helper()
	return w.Write(fmt.Sprintf(format, args...))
}

// WriteFile writes any file below Dir.
func (w *Workspace) WriteFile(name, content string) {
	w.t.Helper()
	path := filepath.Join(w.Dir, name)
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(w.t, os.WriteFile(path, []byte(content), 0o600))
}

// ReadFile reads a file below Dir, such as terraform.tfstate or a log.
func (w *Workspace) ReadFile(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.Dir, name))
	must(w.t, err)
	return string(content)
}

// Try runs a command, which may fail: Try("plan").ExpectError("…").
func (w *Workspace) Try(command string, args ...string) *Result {
	w.t.Helper()
	env := Environ(w.Env)
	if w.SharedProvider != nil && !needsOwnProvider(env, args) {
		env = append(env, "TF_REATTACH_PROVIDERS="+w.SharedProvider())
	}
	return w.start(env, command, args).Wait()
}

// needsOwnProvider is true where the provider has to be the CLI's child: to add to its log, or to read its -parallelism.
func needsOwnProvider(env, args []string) bool {
	return slices.ContainsFunc(slices.Concat(env, args), func(setting string) bool {
		return strings.HasPrefix(setting, "TF_LOG") && !strings.HasPrefix(setting, "TF_LOG_PATH=") || strings.Contains(setting, "-parallelism")
	})
}

// Run runs a command that must succeed.
func (w *Workspace) Run(command string, args ...string) *Result {
	w.t.Helper()
	return w.Try(command, args...).ExpectSuccess()
}

// Apply plans and applies.
func (w *Workspace) Apply(args ...string) *Result {
	w.t.Helper()
	return w.Run("apply", args...)
}

// Destroy destroys.
func (w *Workspace) Destroy(args ...string) *Result {
	w.t.Helper()
	return w.Run("destroy", args...)
}

// Import adopts an object into state.
func (w *Workspace) Import(address, id string) *Result {
	w.t.Helper()
	return w.Run("import", address, id)
}
