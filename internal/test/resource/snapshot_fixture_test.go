package resource

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const snapshotAddress = "pve_k8s_snapshot.s"

// numberedNodes is count nodes named LABEL-0 and up, with ids from first.
func numberedNodes(label string, first, count int, lines ...string) string {
	return group(label, count, append(lines, shared, fmt.Sprintf("vm_id = %d + count.index", first))...)
}

func controlPlanes(count int, lines ...string) string {
	return numberedNodes("cp", 200, count, append(lines, `role = "control-plane"`, `etcd = { external = true }`)...)
}

const allControlPlanes = "pve_k8s_node_vm.cp[*].vm_id"

// snapshotOf is the snapshot named "before".
func snapshotOf(ids string, lines ...string) string {
	return fmt.Sprintf("resource \"pve_k8s_snapshot\" \"s\" {\nname = \"before\"\nvm_ids = %s\n%s\n}\n", ids, strings.Join(lines, "\n"))
}

type snapshotRig struct {
	*testenv.Sim
	t  *testing.T
	ws *testenv.Workspace
}

func startSnapshots(t *testing.T, options ...testenv.Option) *snapshotRig {
	w := &snapshotRig{t: t, Sim: testenv.Start(t, options...)}
	w.ws = reattach.Provider(t, w.Workspace(t))
	return w
}

// byHand makes running VMs that no resource manages.
func (w *snapshotRig) byHand(ids ...int) {
	for _, id := range ids {
		w.API.Clone(9001, id, fmt.Sprint("vm", id), "full=1")
		w.API.Power(id, "start")
	}
}

// descriptions returns a VM's snapshots by name.
func (w *snapshotRig) descriptions(id int) map[string]string {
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

func (w *snapshotRig) expectSnapshots(count int, ids ...int) {
	w.t.Helper()
	for _, id := range ids {
		if found := w.descriptions(id); len(found) != count {
			w.t.Fatalf("VM %d has the snapshots %v, want %d", id, found, count)
		}
	}
}

// expectPhases compares the last words of the POSTs that action causes, in order.
func (w *snapshotRig) expectPhases(action func(), want string) {
	w.t.Helper()
	var words []string
	for _, r := range w.WritesDuring(action) {
		if r.Method == http.MethodPost {
			words = append(words, path.Base(r.Path))
		}
	}
	expect.Equal(w.t, "what Proxmox was asked for", strings.Join(words, " "), want)
}

func (w *snapshotRig) refused(config string, phrases ...string) *testenv.Result {
	w.t.Helper()
	return w.ws.Write(config).Try("plan").ExpectError(phrases...)
}

func rollbackCount(n int) string { return fmt.Sprint("rollback_count = ", n) }
