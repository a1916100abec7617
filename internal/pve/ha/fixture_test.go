package ha_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/ha"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

// group is the group cp, with the resource's defaults.
func group(vmIDs ...int) ha.Spec {
	return ha.Spec{Name: "cp", VMs: vmIDs, MaxRelocate: 2, MaxRestart: 1}
}

func keptApart(spec ha.Spec) ha.Spec {
	spec.AntiAffinity = true
	return spec
}

func onHosts(spec ha.Spec, hosts ...string) ha.Spec {
	spec.Hosts = hosts
	return spec
}

func named(name string, spec ha.Spec) ha.Spec {
	spec.Name = name
	return spec
}

// state keeps one group between runs, as Terraform does.
type state struct {
	t   *testing.T
	api *proxmox.Client
	// applied is nil until the group is created.
	applied *ha.Group
	// writes are those of the last plan.
	writes []string
}

func newState(t *testing.T, sim *testenv.Sim) *state {
	return &state{t: t, api: inprocess.Client(t, sim)}
}

// refreshAndPlan returns the change that an apply would make.
func (s *state) refreshAndPlan(ctx context.Context, want ha.Spec) (change ha.Change, err error) {
	change.Want = want
	if s.applied != nil {
		found, err := ha.Read(ctx, s.api, s.applied.Spec, s.applied.Record)
		if err != nil {
			return change, err
		}
		before := s.applied.Spec
		before.VMs, before.Failback, before.MaxRelocate, before.MaxRestart = found.VMs, found.Failback, found.MaxRelocate, found.MaxRestart
		change.Before, change.Record = &before, s.applied.Record
	}
	s.writes, err = ha.Plan(ctx, s.api, change)
	return change, err
}

// plansNothing tells that Terraform would call no update.
func (s *state) plansNothing(change ha.Change) bool {
	return change.Before != nil && len(s.writes) == 0 && fmt.Sprint(*change.Before) == fmt.Sprint(change.Want)
}

func (s *state) plan(want ha.Spec) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		_, err := s.refreshAndPlan(ctx, want)
		return err
	})
}

func (s *state) tryApply(want ha.Spec) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		change, err := s.refreshAndPlan(ctx, want)
		if err != nil {
			return err
		}
		if s.plansNothing(change) {
			return nil
		}
		applied, err := ha.Apply(ctx, s.api, change)
		if err == nil {
			s.applied = &ha.Group{Spec: want, Orders: applied.Orders, Record: applied.Record}
		}
		return err
	})
}

func (s *state) apply(want ha.Spec) *inprocess.Result {
	s.t.Helper()
	return s.tryApply(want).ExpectSuccess()
}

// expectEmptyPlan wants a refresh that finds what was applied, and no write left to make.
func (s *state) expectEmptyPlan() *inprocess.Result {
	s.t.Helper()
	return inprocess.Run(s.t, func(ctx context.Context) error {
		change, err := s.refreshAndPlan(ctx, s.applied.Spec)
		if err == nil && !s.plansNothing(change) {
			return fmt.Errorf("the plan goes from %+v to %+v, and would %q", *change.Before, change.Want, s.writes)
		}
		return err
	})
}

func (s *state) destroy() *inprocess.Result {
	s.t.Helper()
	applied := s.applied
	s.applied = nil
	return inprocess.Run(s.t, func(ctx context.Context) error { return ha.Delete(ctx, s.api, applied.Name, applied.Record) })
}

// withVM adds a running VM on shared storage. Settings are "key=value".
func withVM(id int, host string, settings ...string) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		config := map[string]string{
			"name": fmt.Sprint("vm-", id), "scsi0": fmt.Sprintf("ceph-vm:vm-%d-disk-0,size=4G", id),
			"net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0", "smbios1": fmt.Sprintf("uuid=00000000-0000-4000-8000-%012d", id),
		}
		for _, setting := range settings {
			key, value, _ := strings.Cut(setting, "=")
			config[key] = value
		}
		w.VMs = append(w.VMs, pvesim.VM{ID: id, Host: host, Config: config, Running: true})
	})
}

// start runs a cluster with VMs 101 to 103 on pve1 to pve3.
func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, *state) {
	t.Helper()
	sim := testenv.Start(t, append(options, withVM(101, "pve1"), withVM(102, "pve2"), withVM(103, "pve3"))...)
	return sim, newState(t, sim)
}

// settle gives the HA manager the rounds to do all that it means to.
func settle(sim *testenv.Sim) {
	for range 20 {
		sim.StepHA()
	}
}

type entry map[string]testenv.Text

func list(sim *testenv.Sim, path, key string) map[string]entry {
	var rows []entry
	sim.API.Get(&rows, "/cluster/ha/"+path)
	entries := map[string]entry{}
	for _, row := range rows {
		delete(row, "digest")
		delete(row, "order")
		for _, key := range []string{"nodes", "resources"} {
			row[key] = testenv.Text(strings.Join(slices.Sorted(strings.SplitSeq(string(row[key]), ",")), ","))
		}
		entries[string(row[key])] = row
	}
	return entries
}

func services(sim *testenv.Sim) map[string]entry { return list(sim, "resources", "sid") }

func usesGroups(sim *testenv.Sim) bool {
	return sim.API.Try(nil, http.MethodGet, "/cluster/ha/groups") == nil
}

// rules are the groups on Proxmox 8.
func rules(sim *testenv.Sim) map[string]entry {
	if usesGroups(sim) {
		return list(sim, "groups", "group")
	}
	return list(sim, "rules", "rule")
}

func wantNames(t *testing.T, entries map[string]entry, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(entries)); !slices.Equal(got, want) {
		t.Fatalf("Proxmox has %q, want %q", got, want)
	}
}

// wantFields takes "key=value".
func wantFields(t *testing.T, e entry, fields ...string) {
	t.Helper()
	for _, field := range fields {
		if key, value, _ := strings.Cut(field, "="); string(e[key]) != value {
			t.Errorf("%v lacks %s", e, field)
		}
	}
}

func wantVM(t *testing.T, sim *testenv.Sim, id int, host, status string) {
	t.Helper()
	if vm := sim.API.VM(id); vm.Host != host || vm.Status != status {
		t.Errorf("VM %d is %s on %s, want %s on %s", id, vm.Status, vm.Host, status, host)
	}
}

func wantUnwritten(t *testing.T, writes []pvesim.Request, ids ...int) {
	t.Helper()
	for _, write := range writes {
		for _, id := range ids {
			if strings.HasSuffix(write.Path, fmt.Sprint(id)) {
				t.Errorf("VM %d's entry was written: %s %s", id, write.Method, write.Path)
			}
		}
	}
}
