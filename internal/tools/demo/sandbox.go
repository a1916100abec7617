package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"terraform-provider-pve/internal/pvesim/envfile"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

// sandbox is a temporary workspace. Its processes get only PATH from the user's environment, so
// no credentials, endpoint or CLI setting can lead them to a real cluster.
type sandbox struct {
	group *daemon.Group
	bin   string
	env   map[string]string
}

func newSandbox() (*sandbox, error) {
	bin, err := filepath.Abs("bin")
	if err != nil {
		return nil, err
	}
	group, err := daemon.NewGroup("pve-demo")
	if err != nil {
		return nil, err
	}
	s := &sandbox{group: group, bin: bin, env: map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": group.Dir, "TMPDIR": group.Dir, "TF_IN_AUTOMATION": "1", "TF_INPUT": "0",
	}}
	if err := s.furnish(); err != nil {
		return nil, errors.Join(err, group.Close())
	}
	return s, nil
}

// workspace is where the example lies, in the source tree and in the sandbox.
const workspace = "examples/demo"

// furnish copies only the example's .tf files: state that a user left beside them is a real cluster's.
func (s *sandbox) furnish() error {
	names, err := filepath.Glob(workspace + "/*.tf")
	if err == nil {
		err = os.MkdirAll(filepath.Join(s.group.Dir, workspace), 0o755)
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(s.group.Dir, name), text, 0o600); err != nil {
			return err
		}
	}
	if err := os.Symlink(filepath.Join(filepath.Dir(s.bin), "modules"), filepath.Join(s.group.Dir, "modules")); err != nil {
		return err
	}
	const provider = "terraform-provider-pve"
	mirror := filepath.Join(s.group.Dir, workspace, "mirror/terraform.local/pve-k8s/pve/0.1.0", runtime.GOOS+"_"+runtime.GOARCH)
	if err := os.MkdirAll(mirror, 0o755); err != nil {
		return err
	}
	return os.Symlink(filepath.Join(s.bin, provider), filepath.Join(mirror, provider))
}

func (s *sandbox) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = filepath.Join(s.group.Dir, workspace), os.Stderr, time.Second
	for name, value := range s.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	s.group.Adopt(cmd)
	return cmd
}

func (s *sandbox) startSimulator(ctx context.Context) error {
	envFile := filepath.Join(s.group.Dir, "pvesim.env")
	cmd := s.command(ctx, filepath.Join(s.bin, "pvesim"), "-kubernetes", "-env-file", envFile)
	var said bytes.Buffer
	cmd.Stderr = &said
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			return errors.Join(fmt.Errorf("pvesim ended: %s", &said), err)
		case <-time.After(50 * time.Millisecond):
		}
		if env, err := envfile.Read(envFile); err == nil {
			maps.Copy(s.env, env)
			s.env["TF_VAR_kubeconfig"] = s.env["PVE_KUBECONFIG"]
			fmt.Println("Proxmox API:", s.env["PVE_ENDPOINT"])
			return nil
		}
	}
}

func (s *sandbox) tofuCommand(ctx context.Context, args ...string) (*exec.Cmd, error) {
	path, err := daemon.Find("tofu")
	if err != nil {
		return nil, err
	}
	return s.command(ctx, path, args...), nil
}

// A plan of six VMs is hundreds of lines long. Errors go to standard error, unfiltered.
var worthShowing = regexp.MustCompile(`^Plan: |^Warning: |^- Installed|omplete!|: \w+ complete after `)

func (s *sandbox) tofu(args ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		cmd, err := s.tofuCommand(ctx, append(args, "-no-color")...)
		if err != nil {
			return err
		}
		output, err := cmd.StdoutPipe()
		if err != nil {
			return err
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if worthShowing.MatchString(lines.Text()) {
				fmt.Println(lines.Text())
			}
		}
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("tofu %s: %w", args[0], err)
		}
		return nil
	}
}
