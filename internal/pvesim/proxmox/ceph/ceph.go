// Package ceph serves Ceph's status and pools, and runs the ceph and rbd programs.
package ceph

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/ceph/cephsim"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/world"
)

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
	for _, id := range param.SortedKeys(s.Storages.ByID) {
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

const basePath = api.NodePath + "/ceph"

var mayAudit = api.Needs("/", "Sys.Audit", "Datastore.Audit")

func (s *Service) Routes() []api.Route {
	const key = `[0-9a-zA-Z\-_.]+:[0-9a-zA-Z\-_]+`
	routes := append(s.poolRoutes(), []api.Route{
		api.On("GET /cluster/ceph/status", nil, mayAudit, s.status),
		api.On("GET "+basePath+"/status", nil, mayAudit, s.status),
		api.On("GET "+basePath+"/mon", nil, mayAudit, api.Finding(s.monitors, listMonitors)),
		api.On("GET "+basePath+"/cfg/raw", nil, mayAudit, api.Finding(s.config, rawConfig)),
		api.On("GET "+basePath+"/cfg/value", param.Set{"config-keys": param.Match(key + `(?:[;, ]` + key + `)*`).Required()},
			api.Needs("/", "Sys.Audit"), s.configValues),
	}...)
	for i, r := range routes {
		routes[i].Handle = func(c *api.Call) (any, error) {
			if c.Options.World.Ceph == nil {
				return nil, reply.Fail("binary not installed: /usr/bin/ceph-mon")
			}
			return r.Handle(c)
		}
	}
	return routes
}

func (s *Service) status(c *api.Call) (any, error) {
	var status, health, monitors reply.Object
	if err := s.askMonitor(c.Job, &status, "status"); err != nil {
		return nil, err
	}
	if err := s.askMonitor(c.Job, &health, "health", "detail"); err != nil {
		return nil, err
	}
	if err := s.askMonitor(c.Job, &monitors, "mon dump"); err != nil {
		return nil, err
	}
	status["health"], status["monmap"] = health, monitors
	return status, nil
}

type monitorMap struct {
	FSID   string
	Quorum []int
	Mons   []struct {
		Name, Addr string
		Rank       int
	}
}

func (s *Service) monitors(c *api.Call) (monitors monitorMap, err error) {
	err = s.askMonitor(c.Job, &monitors, "mon dump")
	return monitors, err
}

func listMonitors(_ *api.Call, monitors monitorMap) (any, error) {
	list := []reply.Object{}
	for _, m := range monitors.Mons {
		o := reply.Object{"name": m.Name, "host": m.Name, "addr": m.Addr, "rank": m.Rank, "service": 1, "direxists": 1, "state": "stopped"}
		if slices.Contains(monitors.Quorum, m.Rank) {
			o["quorum"], o["state"] = 1, "running"
		}
		list = append(list, o)
	}
	return list, nil
}

// config is ceph.conf, by section.
func (s *Service) config(c *api.Call) (map[string]param.Section, error) {
	monitors, err := s.monitors(c)
	if err != nil {
		return nil, err
	}
	global := param.Section{
		"auth_client_required": "cephx", "auth_cluster_required": "cephx", "auth_service_required": "cephx",
		"fsid": monitors.FSID, "mon_allow_pool_delete": "true", "osd_pool_default_min_size": "2", "osd_pool_default_size": "3",
	}
	if network := c.Options.World.Ceph.PublicNetwork; network != "" {
		global["public_network"], global["cluster_network"] = network, network
	}
	sections := map[string]param.Section{"global": global, "client": {"keyring": "/etc/pve/priv/$cluster.$name.keyring"}}
	for _, m := range monitors.Mons {
		ip, _, err := net.SplitHostPort(strings.TrimSuffix(m.Addr, "/0"))
		if err != nil {
			return nil, err
		}
		sections["mon."+m.Name] = param.Section{"public_addr": ip}
		global["mon_host"] = strings.TrimSpace(global["mon_host"] + " " + ip)
	}
	return sections, nil
}

func rawConfig(_ *api.Call, sections map[string]param.Section) (any, error) {
	var text strings.Builder
	others := slices.DeleteFunc(param.SortedKeys(sections), func(name string) bool { return name == "global" })
	for _, name := range append([]string{"global"}, others...) {
		fmt.Fprintf(&text, "[%s]\n", name)
		for _, key := range param.SortedKeys(sections[name]) {
			fmt.Fprintf(&text, "\t%s = %s\n", key, sections[name][key])
		}
		text.WriteString("\n")
	}
	return text.String(), nil
}

// configValues answers with hyphens, however a name was asked for.
func (s *Service) configValues(c *api.Call) (any, error) {
	sections, err := s.config(c)
	hyphenate := strings.NewReplacer("_", "-").Replace
	wanted, found := param.Split(hyphenate(c.Text("config-keys"))), map[string]param.Section{}
	for name, section := range sections {
		for key, value := range section {
			if name, key := hyphenate(name), hyphenate(key); slices.Contains(wanted, name+":"+key) {
				if found[name] == nil {
					found[name] = param.Section{}
				}
				found[name][key] = value
			}
		}
	}
	return found, err
}
