package daytwo

import (
	"net/http"
	"slices"

	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/walkenv"
)

// eventKinds are the steps that happen behind the provider's back.
func (w *walk) eventKinds() []walkenv.Kind {
	return []walkenv.Kind{
		{Name: "migrate", Possible: func() bool { return len(w.movableNodes()) > 0 }, Take: w.migrate},
		{Name: "attach a volume", Take: w.attach},
		{Name: "detach a volume", Possible: func() bool { return len(w.reachableVolumes()) > 0 }, Take: w.detach},
		{Name: "fail a host", Possible: func() bool { return len(w.spareNodes()) > 0 }, Take: w.failHost},
		{Name: "restore a host", Possible: func() bool { return len(w.down) > 0 }, Take: w.restoreHost},
		{Name: "upgrade Proxmox", Possible: func() bool { return !w.upgraded }, Take: func() { w.UpgradeTo9(); w.upgraded = true }},
	}
}

func (w *walk) movableNodes() []string {
	return where(w.runningNodes(), func(name string) bool {
		return !slices.ContainsFunc(w.volumes, func(v *volume) bool { return v.node == name && v.local() })
	})
}

func (w *walk) migrate() {
	name := pick(w, w.movableNodes())
	host := pick(w, where(w.up, func(host string) bool { return host != w.hostOf[name] }))
	w.Note("%s from %s to %s", name, w.hostOf[name], host)
	id := w.vm(name).ID
	w.API.Migrate(id, host)
	await.For(w.t, "the migration", func() bool {
		vm, _ := w.API.FindVM(id)
		return vm.Host == host
	})
}

func (w *walk) attach() {
	name := pick(w, w.runningNodes())
	v := &volume{node: name, host: w.hostOf[name], storage: pick(w, []string{"ceph-vm", "local-lvm"})}
	if isControlPlane(name) {
		v.storage = "ceph-vm" // HA could not recover it otherwise.
	}
	v.slot, v.id = w.API.AttachCSIVolume(w.vm(name).ID, v.storage)
	v.drive = w.vm(name).Config[v.slot]
	w.volumes = append(w.volumes, v)
	w.Note("on %s, as %s of %s", v.storage, v.slot, name)
}

func (w *walk) reachableVolumes() []*volume {
	return where(w.volumes, func(v *volume) bool { return v.node != "" && !w.isDown(v.node) })
}

func (w *walk) detach() {
	v := pick(w, w.reachableVolumes())
	w.Note("%s of %s", v.slot, v.node)
	w.API.Do(http.MethodPut, w.vm(v.node).Path()+"/unlink", "idlist="+v.slot)
	v.node = ""
}

// spareNodes are those whose host may fail.
func (w *walk) spareNodes() []string {
	return where(w.runningNodes(), func(name string) bool { return w.canSpare(w.hostOf[name]) })
}

func (w *walk) failHost() {
	victims := w.spareNodes()
	// HA recovers no worker, so this keeps a short walk from waiting on placement for its refusal.
	if lasting := where(victims, func(name string) bool { return !isControlPlane(name) }); len(lasting) > 0 && w.Untaken["roll while a node is down"] {
		victims = lasting
	}
	host := w.hostOf[pick(w, victims)]
	w.up, w.down = where(w.up, func(other string) bool { return other != host }), append(w.down, host)
	w.Note("%s, leaving %v down", host, w.downNodes())
	w.TakeDown(host)
	for _, name := range where(w.planes.names(), func(name string) bool { return w.underHA && w.isDown(name) }) {
		await.For(w.t, "HA to recover "+name, func() bool { return w.vm(name).Status == "running" })
	}
}

func (w *walk) restoreHost() {
	host := pick(w, w.down)
	back := where(w.downNodes(), func(name string) bool { return w.hostOf[name] == host })
	w.up, w.down = append(w.up, host), where(w.down, func(other string) bool { return other != host })
	w.Note("%s is back", host)
	delete(w.Untaken, "restore a host") // Also when it is part of another step.
	w.BringUp(host)
	w.k.AwaitReady(back...)
	w.etcd.awaitAnswers(where(back, isControlPlane))
}
