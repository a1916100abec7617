package k8ssnapshot_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

const address = "pve_k8s_snapshot.s"

// nodes is count nodes named LABEL-0 and up, with ids from first.
func nodes(label string, first, count int, lines ...string) string {
	return fmt.Sprintf(`resource "pve_k8s_node_vm" %q {
		count   = %d
		cluster = "test"
		name    = "%[1]s-${count.index}"
		vm_id   = %[3]d + count.index
		template = "ubuntu-shared"
		%[4]s
	}
	`, label, count, first, strings.Join(lines, "\n"))
}

func controlPlanes(count int, lines ...string) string {
	return nodes("cp", 200, count, append(lines, `role = "control-plane"`, `etcd = { external = true }`)...)
}

const allControlPlanes = "pve_k8s_node_vm.cp[*].vm_id"

// snapshotOf is the snapshot named "before".
func snapshotOf(ids string, lines ...string) string {
	return fmt.Sprintf("resource \"pve_k8s_snapshot\" \"s\" {\nname = \"before\"\nvm_ids = %s\n%s\n}\n", ids, strings.Join(lines, "\n"))
}

type world struct {
	*testenv.Sim
	t  *testing.T
	ws *testenv.Workspace
}

func start(t *testing.T, options ...testenv.Option) *world {
	w := &world{t: t, Sim: testenv.Start(t, options...)}
	w.ws = w.Workspace(t)
	return w
}

// byHand makes running VMs that no resource manages.
func (w *world) byHand(ids ...int) {
	for _, id := range ids {
		w.API.Clone(9001, id, fmt.Sprint("vm", id), "full=1")
		w.API.Power(id, "start")
	}
}

func (w *world) snapshotByHand(id int, name string) {
	w.t.Helper()
	w.API.Do(http.MethodPost, w.API.VM(id).Path()+"/snapshot", "snapname="+name)
}

// descriptions returns a VM's snapshots by name.
func (w *world) descriptions(id int) map[string]string {
	w.t.Helper()
	var rows []struct{ Name, Description string }
	w.API.Get(&rows, w.API.VM(id).Path()+"/snapshot")
	found := map[string]string{}
	for _, row := range rows {
		if row.Name != "current" {
			found[row.Name] = row.Description
		}
	}
	return found
}

func (w *world) expectSnapshots(count int, ids ...int) {
	w.t.Helper()
	for _, id := range ids {
		if found := w.descriptions(id); len(found) != count {
			w.t.Fatalf("VM %d has the snapshots %v, want %d", id, found, count)
		}
	}
}

func (w *world) status(id int) string {
	w.t.Helper()
	var status struct{ QMPStatus string }
	w.API.Get(&status, w.API.VM(id).Path()+"/status/current")
	return status.QMPStatus
}

func (w *world) expectStatus(want string, ids ...int) {
	w.t.Helper()
	for _, id := range ids {
		if got := w.status(id); got != want {
			w.t.Fatalf("VM %d is %s, want %s", id, got, want)
		}
	}
}

// phases returns the last words of the POSTs that action causes, in order.
func (w *world) phases(action func()) string {
	var words []string
	for _, r := range w.WritesDuring(action) {
		if r.Method == http.MethodPost {
			words = append(words, r.Path[strings.LastIndex(r.Path, "/")+1:])
		}
	}
	return strings.Join(words, " ")
}

func (w *world) expectPhases(action func(), want string) {
	w.t.Helper()
	if got := w.phases(action); got != want {
		w.t.Fatalf("Proxmox was asked for %q, want %q", got, want)
	}
}

func (w *world) expectConfig(id int, key, want string) {
	w.t.Helper()
	if got := w.API.VM(id).Config[key]; got != want {
		w.t.Fatalf("%s of VM %d is %q, want %q", key, id, got, want)
	}
}

func (w *world) refused(config string, phrases ...string) *testenv.Result {
	w.t.Helper()
	return w.ws.Write(config).Try("plan").ExpectError(phrases...)
}
