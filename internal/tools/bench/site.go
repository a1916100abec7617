package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/peers"
)

// site is one contender's workspace and simulator. Its files and processes go when it is closed,
// or when this command dies. They get nothing of the user's environment.
type site struct {
	*daemon.Group
	contender contender
	sim       simulator
}

func (b bench) open(ctx context.Context, c contender, hosts int, taskTime time.Duration) (*site, error) {
	group, err := daemon.NewGroup("pve-bench")
	if err != nil {
		return nil, err
	}
	s := &site{Group: group, contender: c}
	if s.sim, err = b.startSimulator(ctx, group, hosts, taskTime); err == nil {
		err = s.furnish()
	}
	if err != nil {
		return nil, errors.Join(err, group.Close())
	}
	return s, nil
}

func (s *site) furnish() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	c := s.contender
	return errors.Join(
		os.Symlink(self, s.path("terraform-provider-"+c.localName)),
		s.write("cli.tfrc", fmt.Sprintf("provider_installation {\n  dev_overrides { %q = %q }\n}\n", c.Source, s.Dir)),
		s.write("versions.tf", fmt.Sprintf("terraform {\n  required_providers {\n    %s = { source = %q }\n  }\n}\n", c.localName, c.Source)),
		s.write("provider.tf", c.Provider(s.sim.endpoint, s.sim.token)),
	)
}

func (s *site) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *site) write(name, text string) error { return os.WriteFile(s.path(name), []byte(text), 0o600) }

// tofu runs one command, and measures it from start to exit. An *exec.ExitError means that it failed, but was measured.
func (s *site) tofu(ctx context.Context, args ...string) (row, error) {
	r := row{name: s.contender.Name}
	tofu, findErr := daemon.Find("tofu")
	before, err := s.sim.requests()
	if err := errors.Join(findErr, err, s.write("readings", "")); err != nil {
		return r, err
	}
	cmd := exec.CommandContext(ctx, tofu, append(args, "-no-color", "-input=false")...)
	cmd.Dir, cmd.Env = s.Dir, []string{
		"HOME=" + s.Dir, "TMPDIR=" + s.Dir, "TF_CLI_CONFIG_FILE=" + s.path("cli.tfrc"),
		meteredVariable + "=" + s.contender.binary, readingsVariable + "=" + s.path("readings"),
	}
	s.Adopt(cmd)
	began := time.Now()
	output, runErr := cmd.CombinedOutput()
	r.wall = time.Since(began)
	if cmd.ProcessState == nil {
		return r, runErr
	}
	after, countErr := s.sim.requests()
	readings, readErr := os.ReadFile(s.path("readings"))
	r.providerCPU, r.peakBytes, err = total(string(readings))
	r.requests, r.cliCPU = after-before, cpuTime(cmd.ProcessState)-r.providerCPU
	if err := cmp.Or(countErr, readErr, err, runErr); err != nil {
		return r, fmt.Errorf("%s: tofu %s: %w\n%s", r.name, args[0], err, output[max(len(output)-4000, 0):])
	}
	return r, nil
}

// apply makes a fleet, and asks the hosts whether it is there: a contender that does less is not faster.
func (s *site) apply(ctx context.Context, f peers.Fleet, parallelism int) (row, error) {
	if err := s.write("main.tf", s.contender.VMs(f)); err != nil {
		return row{}, err
	}
	r, err := untilApplied(s.contender.maxApplies, func() (row, error) {
		return s.tofu(ctx, "apply", "-auto-approve", fmt.Sprint("-parallelism=", parallelism))
	})
	if err != nil {
		return r, err
	}
	var paths []string
	for _, host := range f.Hosts {
		paths = append(paths, "/nodes/"+host+"/qemu")
	}
	return r, s.holds(ctx, f, paths...)
}

// untilApplied returns the first apply's figures, so that the simulator's rate of failures does not decide who is faster.
func untilApplied(limit int, apply func() (row, error)) (row, error) {
	first, err := apply()
	for errors.As(err, new(*exec.ExitError)) && first.moreApplies+1 < limit {
		first.moreApplies++
		_, err = apply()
	}
	return first, err
}

// holds checks that the listings show the whole fleet, running and of the right size.
func (s *site) holds(ctx context.Context, f peers.Fleet, listings ...string) error {
	found := 0
	for _, path := range listings {
		guests, err := s.sim.guests(ctx, path)
		if err != nil {
			return err
		}
		for _, g := range guests {
			if g.Status == "running" && g.MaxMem == peers.MemoryMiB<<20 && g.MaxDisk == peers.DiskGiB<<30 {
				found++
			}
		}
	}
	if found != f.Count {
		return fmt.Errorf("%s: %d of %d VMs run as configured", s.contender.Name, found, f.Count)
	}
	return nil
}
