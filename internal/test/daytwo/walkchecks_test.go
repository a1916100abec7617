package daytwo

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// vm goes by the id in state, since a host that is down tells no names.
func (w *walk) vm(name string) testenv.VM {
	vm, _ := w.API.FindVM(w.ws.Resource(addressOf(name)).Get("vm_id").Int())
	return vm
}

// apply runs the CLI and watches it: it may stop only the nodes named, and touch no volume.
func (w *walk) apply(e edit, mayStop []string) (result *testenv.Result) {
	attached := map[int][]string{}
	for _, v := range where(w.volumes, func(v *volume) bool { return v.node != "" }) {
		if node, there := w.ws.State()[addressOf(v.node)]; there {
			attached[node.Get("vm_id").Int()] = append(attached[node.Get("vm_id").Int()], v.slot)
		}
	}
	before, since := w.power.snapshot()
	writes := w.WritesDuring(func() { result = w.ws.Write(w.config(w.etcd.attribute())).Try("apply", e.args...) })
	w.etcd.expectQuorumHeld()
	for _, write := range writes {
		if touches(write, attached) {
			w.t.Errorf("a request touched a CSI volume: %s %s %v", write.Method, write.Path, write.Params)
		}
	}
	for _, down := range w.power.after(since) {
		stopped := where(down, func(name string) bool { return !slices.Contains(before, name) })
		rolling := where(stopped, func(name string) bool { return !slices.Contains(e.removes, name) })
		if len(rolling) > 1 || slices.ContainsFunc(stopped, func(name string) bool { return !slices.Contains(mayStop, name) }) {
			w.t.Fatalf("the apply had %v off, and may only roll or remove %v: %s", stopped, mayStop, result)
		}
	}
	return result
}

// snapshot returns who is down now, and the moment from which after goes on.
func (y *tally) snapshot() (down []string, moment int) {
	y.mu.Lock()
	defer y.mu.Unlock()
	return slices.Collect(maps.Keys(y.down)), len(y.moments)
}

func (y *tally) after(moment int) [][]string {
	y.mu.Lock()
	defer y.mu.Unlock()
	return slices.Clone(y.moments[moment:])
}

// touches tells whether a write names a CSI volume, or the slot that holds one.
func touches(write pvesim.Request, slots map[int][]string) bool {
	if strings.Contains(write.Path+write.Params.Encode(), "-pvc-") {
		return true
	}
	named := slices.Collect(maps.Keys(write.Params))
	for _, list := range []string{"delete", "revert", "idlist", "disk"} {
		named = append(named, strings.Split(write.Params.Get(list), ",")...)
	}
	for id, held := range slots {
		if strings.Contains(write.Path, fmt.Sprintf("/qemu/%d/", id)) && slices.ContainsFunc(held, func(slot string) bool { return slices.Contains(named, slot) }) {
			return true
		}
	}
	return false
}

// check holds the world against the model.
func (w *walk) check() {
	w.etcd.expectQuorumHeld()
	vms := map[string]testenv.VM{}
	clear(w.hostOf)
	for _, name := range w.names() {
		vms[name] = w.vm(name)
		w.hostOf[name] = vms[name].Host
	}
	for _, name := range w.names() {
		await.For(w.t, "the Node "+name+" to follow its VM", func() bool { return w.k.Ready(name) != w.isDown(name) })
	}
	w.etcd.awaitVoters(w.planes.names())
	w.etcd.awaitAnswers(where(w.runningNodes(), isControlPlane))
	expect.Equal(w.t, "the number of writes by the second plan", len(w.WritesDuring(func() { w.ws.ExpectEmptyPlan() })), 0)
	w.checkNodes(w.planes)
	w.checkNodes(w.workers)
	expect.Same(w.t, "the Nodes", w.k.NodeNames(), w.names()...)
	expect.Equal(w.t, "the number of VMs", len(w.API.VMs()), len(vms))
	w.checkHA(vms)
	w.checkVolumes(vms)
}

func (w *walk) checkNodes(p pool) {
	for _, name := range p.names() {
		boots := w.power.bootsOf(name)
		last := boots[len(boots)-1]
		expect.Equal(w.t, "the memory that "+name+" booted with", last.MemoryMiB, p.memoryMiB)
		expect.Equal(w.t, name+" having booted "+p.data(), strings.Contains(string(last.UserData), "["+p.data()+"]"), true)
		expect.Equal(w.t, name+" being cordoned", w.k.Node(name).Spec.Unschedulable, false)
	}
}

func (w *walk) checkHA(vms map[string]testenv.VM) {
	var entries []struct{ SID, State string }
	var got, want []string
	w.API.Get(&entries, haResources)
	for _, entry := range entries {
		got = append(got, entry.SID+" "+entry.State)
	}
	for _, name := range where(w.planes.names(), func(string) bool { return w.underHA }) {
		want = append(want, fmt.Sprintf("vm:%d started", vms[name].ID))
	}
	expect.Same(w.t, "the HA resources", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

// checkVolumes wants each CSI volume where the driver left it, and no other volume that nobody uses.
func (w *walk) checkVolumes(vms map[string]testenv.VM) {
	configs := fmt.Sprint(vms)
	var stored []string
	for _, host := range w.up {
		stored = slices.Concat(stored, w.API.Volumes(host, "local"), w.API.Volumes(host, "local-lvm"), w.API.Volumes(host, "ceph-vm"))
	}
	for _, v := range w.volumes {
		if !v.local() || slices.Contains(w.up, v.host) {
			expect.Equal(w.t, "the CSI volume "+v.id+" existing", slices.Contains(stored, v.id), true)
		}
		if v.node == "" {
			expect.Equal(w.t, "the detached CSI volume "+v.id+" being in a VM", strings.Contains(configs, v.id), false)
		} else if !w.isDown(v.node) {
			expect.Equal(w.t, "the CSI volume at "+v.slot+" of "+v.node, vms[v.node].Config[v.slot], v.drive)
		}
	}
	expect.Equal(w.t, "a VM having an unused disk", strings.Contains(configs, "unused"), false)
	if len(w.downNodes()) == 0 {
		expect.Same(w.t, "the orphaned volumes", where(stored, func(id string) bool {
			return !strings.Contains(id, "-pvc-") && !strings.Contains(id, "-900") && !strings.Contains(configs, id)
		}))
	}
}
