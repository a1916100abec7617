// Package ceph serves Ceph's status and pools, and runs the ceph and rbd programs.
package ceph

import (
	"cmp"
	"context"
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/ceph/cephsim"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/world"
)

// Service runs Ceph commands, on the in-memory Ceph or on a real one.
type Service struct {
	Cluster  *cluster.Cluster
	Storages *storage.Registry

	sim *cephsim.Cluster // nil without Ceph, and with a real one
}

func (s *Service) Seed(w *world.Ceph) {
	if w == nil || w.Command != nil {
		return
	}
	var monitors []cephsim.Monitor
	for _, h := range s.Cluster.Hosts[:min(3, len(s.Cluster.Hosts))] {
		monitors = append(monitors, cephsim.Monitor{Name: h.Name, IP: h.Address})
	}
	s.sim = cephsim.New(w.FSID, monitors, w.Pools, cephsim.Hosts{
		Down: func(name string) bool { return s.Cluster.HostNamed(name).Down },
		Disks: func(pool string) (names []string) {
			for _, st := range s.storagesOnPool(pool) {
				for key := range st.Images {
					names = append(names, key.Name)
				}
			}
			return names
		},
	})
}

func (s *Service) storagesOnPool(pool string) (found []*storage.Storage) {
	for _, id := range conf.SortedKeys(s.Storages.ByID) {
		if st := s.Storages.ByID[id]; st.Kind == "rbd" && cmp.Or(st.Settings["pool"], "rbd") == pool {
			found = append(found, st)
		}
	}
	return found
}

func (s *Service) PoolInitialized(pool string) bool {
	return s.sim != nil && s.sim.Initialized(pool)
}

func (s *Service) Run(j *task.Job, program string, args ...string) cephsim.Result {
	switch world := j.Options.World.Ceph; {
	case world == nil && program == "rbd":
		// Every Proxmox host has the client programs, with or without a cluster.
		return cephsim.Result{Exit: 2, Stderr: "rbd: couldn't connect to the cluster!\n"}
	case world == nil:
		return cephsim.Result{Exit: 1, Stderr: "Error initializing cluster client: ObjectNotFound('RADOS object not found (error calling conf_read_file)')\n"}
	case world.Command != nil:
		return runProgram(j, world.Command(program, args...))
	}
	return s.sim.Run(program, args...)
}

// runProgram gives up the cluster's mutex while the program runs, and ends it with the job.
func runProgram(j *task.Job, cmd *exec.Cmd) cephsim.Result {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return cephsim.Result{Exit: 127, Stderr: err.Error() + "\n"}
	}
	defer context.AfterFunc(j.Context, func() { _ = cmd.Process.Kill() })()
	ended := make(chan struct{})
	j.Background.Go(func() {
		defer close(ended)
		_ = cmd.Wait()
	})
	if err := j.WaitFor(ended); err != nil {
		return cephsim.Result{Exit: 1, Stderr: err.Error() + "\n"}
	}
	return cephsim.Result{Stdout: stdout.String(), Stderr: stderr.String(), Exit: cmd.ProcessState.ExitCode()}
}

var monitorRefusal = regexp.MustCompile(`(?m)^Error E[A-Z]+: (.*)`)

// askMonitor sends one command, as Proxmox does through librados, and decodes the answer into answer.
func (s *Service) askMonitor(j *task.Job, answer any, prefix string, args ...string) error {
	line := []string{"--connect-timeout", "30", "--format", "json"}
	if prefix == "osd pool delete" {
		line = append(line, "--yes-i-really-really-mean-it")
	}
	if line = append(line, strings.Fields(prefix)...); len(args) > 0 {
		line = slices.Concat(line, []string{"--"}, args) // a pool's name may start with a hyphen
	}
	result := s.Run(j, "ceph", line...)
	if refusal := monitorRefusal.FindStringSubmatch(result.Stderr); result.Exit != 0 && refusal != nil {
		return reply.Fail("error with '%s': mon_cmd failed - %s", prefix, refusal[1])
	}
	if result.Exit != 0 {
		j.Log("%s", strings.TrimSpace(result.Stderr))
		return reply.Fail("got timeout")
	}
	if answer == nil {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(result.Stdout))
	decoder.UseNumber()
	return decoder.Decode(answer)
}
