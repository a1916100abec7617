package hagroup_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

const (
	address = "pve_ha_group.cp"
	three   = "vm_ids = [101, 102, 103]"
)

func group(lines ...string) string {
	return "resource \"pve_ha_group\" \"cp\" {\nname = \"cp\"\n" + strings.Join(lines, "\n") + "\n}\n"
}

func nodes(label, role string, count int, lines ...string) string {
	return fmt.Sprintf(`resource "pve_k8s_node_vm" %q {
		count    = %d
		cluster  = "test"
		name     = "%[1]s-${count.index}"
		role     = %[3]q
		template = "ubuntu-shared"
		wait_for = "running"
		%s
	}
	`, label, count, role, strings.Join(lines, "\n"))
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
func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, *testenv.Workspace) {
	t.Helper()
	sim := testenv.Start(t, append(options, withVM(101, "pve1"), withVM(102, "pve2"), withVM(103, "pve3"))...)
	return sim, sim.Workspace(t)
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
