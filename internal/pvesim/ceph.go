package pvesim

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/cephsim"
	"terraform-provider-pve/internal/pvesim/hostshell"
)

// Ceph is the Ceph cluster that the hosts run, with a monitor on each of the first three.
type Ceph struct {
	FSID string
	// PublicNetwork is ceph.conf's value. Proxmox's wizard leaves a host's bits in it.
	PublicNetwork string
	// Pools are RBD pools that exist at the start.
	Pools []string
	// Command, when set, makes every call act on a real Ceph through the ceph and rbd programs, and
	// FSID and Pools are ignored. That Ceph needs no manager. Like Proxmox's, it must have
	// mon_allow_pool_delete set.
	Command func(program string, args ...string) *exec.Cmd
}

func (s *Server) buildCeph(w *Ceph) {
	if w == nil || w.Command != nil {
		return
	}
	var monitors []cephsim.Monitor
	for _, h := range s.hosts[:min(3, len(s.hosts))] {
		monitors = append(monitors, cephsim.Monitor{Name: h.Name, IP: h.Address})
	}
	s.ceph = cephsim.New(w.FSID, monitors, w.Pools, cephsim.Surroundings{
		Down: func(name string) bool { return s.hostNamed(name).Down },
		Disks: func(pool string) (names []string) {
			for _, st := range s.storagesOnPool(pool) {
				for key := range st.images {
					names = append(names, key.name)
				}
			}
			return names
		},
	})
}

func (s *Server) storagesOnPool(pool string) (found []*storage) {
	for _, id := range sortedKeys(s.storages) {
		if st := s.storages[id]; st.kind == "rbd" && cmp.Or(st.settings["pool"], "rbd") == pool {
			found = append(found, st)
		}
	}
	return found
}

// RunCeph runs the ceph or rbd program as root on a host would.
func (s *Server) RunCeph(program string, args ...string) cephsim.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.systemJob(s.hosts[0]).runCeph(program, args...)
}

// CephPoolInitialized reports whether "rbd pool init" has run on a pool of the in-memory Ceph.
func (s *Server) CephPoolInitialized(pool string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ceph != nil && s.ceph.Initialized(pool)
}

// InstallCeph makes the hosts' SSH servers answer ceph and rbd.
func (s *Server) InstallCeph(shells *hostshell.Fleet) {
	for _, program := range []string{"ceph", "rbd"} {
		shells.Handle(program, func(call hostshell.Call) uint32 {
			result := s.RunCeph(program, call.Args...)
			_, _ = io.WriteString(call.Stdout, result.Stdout)
			_, _ = io.WriteString(call.Stderr, result.Stderr)
			return uint32(result.Exit)
		})
	}
}

func (j *job) runCeph(program string, args ...string) cephsim.Result {
	switch world := j.options.World.Ceph; {
	case world == nil && program == "rbd":
		// Every Proxmox host has the client programs, with or without a cluster.
		return cephsim.Result{Exit: 2, Stderr: "rbd: couldn't connect to the cluster!\n"}
	case world == nil:
		return cephsim.Result{Exit: 1, Stderr: "Error initializing cluster client: ObjectNotFound('RADOS object not found (error calling conf_read_file)')\n"}
	case world.Command != nil:
		return j.runProgram(world.Command(program, args...))
	}
	return j.ceph.Run(program, args...)
}

// runProgram gives up the cluster's mutex while the program runs, and ends it with the job.
func (j *job) runProgram(cmd *exec.Cmd) cephsim.Result {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return cephsim.Result{Exit: 127, Stderr: err.Error() + "\n"}
	}
	defer context.AfterFunc(j.ctx, func() { _ = cmd.Process.Kill() })()
	ended := make(chan struct{})
	j.background.Go(func() {
		defer close(ended)
		_ = cmd.Wait()
	})
	if err := j.hold(ended); err != nil {
		return cephsim.Result{Exit: 1, Stderr: err.Error() + "\n"}
	}
	return cephsim.Result{Stdout: stdout.String(), Stderr: stderr.String(), Exit: cmd.ProcessState.ExitCode()}
}

var monitorRefusal = regexp.MustCompile(`(?m)^Error E[A-Z]+: (.*)`)

// askMonitor sends one command, as Proxmox does through librados, and decodes the answer into reply.
func (j *job) askMonitor(reply any, prefix string, args ...string) error {
	line := []string{"--connect-timeout", "30", "--format", "json"}
	if prefix == "osd pool delete" {
		line = append(line, "--yes-i-really-really-mean-it")
	}
	if line = append(line, strings.Fields(prefix)...); len(args) > 0 {
		line = slices.Concat(line, []string{"--"}, args) // a pool's name may start with a hyphen
	}
	result := j.runCeph("ceph", line...)
	if refusal := monitorRefusal.FindStringSubmatch(result.Stderr); result.Exit != 0 && refusal != nil {
		return fail("error with '%s': mon_cmd failed - %s", prefix, refusal[1])
	}
	if result.Exit != 0 {
		j.log("%s", strings.TrimSpace(result.Stderr))
		return fail("got timeout")
	}
	if reply == nil {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(result.Stdout))
	decoder.UseNumber()
	return decoder.Decode(reply)
}
