package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("BE_PVESIM") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

var must = expect.NoError

func command(t *testing.T, args ...string) (cmd *exec.Cmd, tmp string) {
	self, err := os.Executable()
	must(t, err)
	env := testenv.BaseEnv(t)
	env["BE_PVESIM"], env["PVE_CONFORMANCE_DIR"] = "true", os.Getenv("PVE_CONFORMANCE_DIR")
	cmd = exec.CommandContext(t.Context(), self, args...)
	cmd.Env = testenv.Environ(env)
	return cmd, env["TMPDIR"]
}

type running struct {
	*exec.Cmd
	tmp, envFile string
	env          map[string]string
}

func start(t *testing.T, args ...string) running {
	r := running{envFile: filepath.Join(t.TempDir(), "env"), env: map[string]string{}}
	r.Cmd, r.tmp = command(t, append(args, "-env-file", r.envFile)...)
	r.Stderr = os.Stderr
	must(t, r.Start())
	var text []byte
	await.For(t, "the env file", func() bool {
		text, _ = os.ReadFile(r.envFile)
		return text != nil
	})
	for line := range strings.Lines(string(text)) {
		match := regexp.MustCompile(`^export (PVE_\w+)='([^']+)'\n$`).FindStringSubmatch(line)
		if match == nil {
			t.Fatalf("the env file has the line %q", line)
		}
		r.env[match[1]] = match[2]
	}
	return r
}

func (r running) leftFiles() bool {
	entries, err := os.ReadDir(r.tmp)
	return err != nil || len(entries) > 0
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Parallel()
	file := "-env-file=" + filepath.Join(t.TempDir(), "env")
	for want, args := range map[string][]string{
		"-env-file is required":        nil,
		"is not a regular file":        {"-env-file", t.TempDir()},
		"-env-file: cannot write in":   {file + "/absent/env"},
		"-release must be 9 or 8":      {file, "-release=7"},
		"-hosts must be from 1":        {file, "-hosts=0"},
		"-host-memory-gib must be":     {file, "-host-memory-gib=-1"},
		"-ha-delay must be positive":   {file, "-ha-delay=0s"},
		"-cni=false needs -kubernetes": {file, "-cni=false"},
		"-boot-time must not be":       {file, "-boot-time=-1s"},
		`value "5" for flag -latency`:  {file, "-latency=5"},
		`unexpected argument "true"`:   {file, "-kubernetes", "true"},
		"-request-log: open /dev/null": {file, "-request-log=/dev/null/log"},
	} {
		cmd, _ := command(t, args...)
		if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%q: %v, %s; want %q", args, err, output, want)
		}
	}
}

func TestItServesUntilSIGTERMAndLeavesNothing(t *testing.T) {
	t.Parallel()
	requests := filepath.Join(t.TempDir(), "requests")
	sim := start(t, "-release=8", "-hosts=2", "-request-log", requests)
	var version struct{ Release string }
	testenv.NewAPI(t, sim.env).Get(&version, "/version")
	info, err := os.Stat(sim.envFile)
	must(t, err)
	if !strings.HasPrefix(version.Release, "8.") || strings.Count(sim.env["PVE_SSH_ADDRESSES"], "=127.0.0.1:") != 2 || info.Mode() != 0o600 {
		t.Errorf("release %s, hosts %s, mode %v", version.Release, sim.env["PVE_SSH_ADDRESSES"], info.Mode())
	}

	must(t, sim.Process.Signal(syscall.SIGTERM))
	must(t, sim.Wait())
	if _, err := os.Stat(sim.envFile); err == nil || sim.leftFiles() {
		t.Error("files are left")
	}
	if log, _ := os.ReadFile(requests); !strings.Contains(string(log), `"path":"/version"`) {
		t.Errorf("the request log holds %s", log)
	}
}

func TestKubernetesDiesWithAKilledSimulator(t *testing.T) {
	t.Parallel()
	sim := start(t, "-kubernetes")
	config, err := clientcmd.BuildConfigFromFlags("", sim.env["PVE_KUBECONFIG"])
	must(t, err)
	answers := func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(config.Host, "https://"))
		return err == nil && conn.Close() == nil
	}
	if !answers() {
		t.Fatal("the API server does not answer")
	}
	must(t, sim.Process.Kill())
	_ = sim.Wait()
	await.For(t, "the API server and its files to go", func() bool { return !answers() && !sim.leftFiles() })
}
