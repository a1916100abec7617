package snapshot_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/node/snapshot"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
)

// worker is the node w-0, in VM 200.
func worker() spec.Node {
	n := nodes.Worker("w-0")
	n.ID = 200
	return n
}

// controlPlanes are named cp-0 and up, in VMs 200 and up.
func controlPlanes(count int) []spec.Node {
	n := worker()
	n.Role = mark.ControlPlane
	return nodes.Copies(n, "cp", count)
}

// world keeps some nodes and the snapshot named "before" between runs, as Terraform does.
type world struct {
	*testenv.Sim
	t     *testing.T
	nodes *nodes.State
	set   snapshot.Set
}

func start(t *testing.T, options ...testenv.Option) *world {
	w := &world{t: t, Sim: testenv.Start(t, options...)}
	w.nodes = nodes.NewState(t, w.Sim)
	w.nodes.ExternalEtcd = true
	return w
}

// service is that of a new run.
func (w *world) service() snapshot.Service {
	return snapshot.Service{Nodes: w.nodes.NewService(), Queues: new(queue.Set), Access: w.nodes.NewAccess()}
}

func (w *world) checkAndTake(ctx context.Context, ids ...int) error {
	want := snapshot.Spec{Name: "before", IDs: ids}
	if err := w.service().CheckTake(ctx, want, true); err != nil {
		return err
	}
	set, err := w.service().Take(ctx, want)
	if err == nil {
		w.set = set
	}
	return err
}

func (w *world) take(ids ...int) *inprocess.Result {
	return inprocess.Try(w.t, func(ctx context.Context) error { return w.checkAndTake(ctx, ids...) })
}

// planRollback refreshes first.
func (w *world) planRollback(ctx context.Context, count int64) (err error) {
	s := w.service()
	if w.set, _, err = s.Read(ctx, w.set); err != nil {
		return err
	}
	return s.CheckRollBack(ctx, w.set, count)
}

func (w *world) applyRollback(ctx context.Context, count int64) error {
	set := w.set
	set.Rollbacks = count
	err := w.service().RollBack(ctx, set, count)
	if err == nil {
		w.set = set
	}
	return err
}

func (w *world) rollBack(count int64) *inprocess.Result {
	return inprocess.Try(w.t, func(ctx context.Context) error {
		if err := w.planRollback(ctx, count); err != nil {
			return err
		}
		return w.applyRollback(ctx, count)
	})
}

func (w *world) destroy() *inprocess.Result {
	return inprocess.Try(w.t, func(ctx context.Context) error { return w.service().Delete(ctx, w.set, w.set.IDs(), false) })
}

// expectIntact wants a refresh to find the snapshot as the state has it.
func (w *world) expectIntact() *inprocess.Result {
	w.t.Helper()
	return inprocess.Run(w.t, func(ctx context.Context) error {
		found, intact, err := w.service().Read(ctx, w.set)
		if err == nil && fmt.Sprint(found, intact) != fmt.Sprint(w.set, w.set.IDs()) {
			return fmt.Errorf("the refresh found %v with the VMs %v, want %v", found, intact, w.set)
		}
		return err
	})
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
