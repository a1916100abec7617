package daytwo

import (
	"slices"

	"terraform-provider-pve/internal/test/testenv/walkenv"
)

// editKinds are the steps that change the configuration.
func (w *walk) editKinds() []walkenv.Kind {
	// etcd takes no new member while one is down.
	allVote := func() bool { return !slices.ContainsFunc(w.downNodes(), isControlPlane) }
	return []walkenv.Kind{
		{Name: "add workers", Possible: func() bool { return w.workers.count < mostWorkers }, Take: func() { w.grow(&w.workers, mostWorkers) }},
		{Name: "remove workers", Possible: func() bool { return w.workers.count > 1 }, Take: func() { w.shrink(&w.workers, 1) }},
		{Name: "add control planes", Possible: func() bool { return w.planes.count < mostControlPlanes && allVote() }, Take: func() { w.grow(&w.planes, mostControlPlanes) }},
		{Name: "remove control planes", Possible: func() bool { return w.planes.count > 2 }, Take: func() { w.shrink(&w.planes, 2) }},
		{Name: "resize workers", Take: func() { w.resize(&w.workers) }},
		{Name: "resize control planes", Take: func() { w.resize(&w.planes) }},
		{Name: "rebuild workers", Take: func() { w.rebuild(&w.workers) }},
		{Name: "rebuild control planes", Take: func() { w.rebuild(&w.planes) }},
		{Name: "replace a worker", Take: func() { w.replace(w.workers) }},
		{Name: "replace a control plane", Take: func() { w.replace(w.planes) }},
		{Name: "add or remove the HA group", Take: w.toggleHA},
		{Name: "roll while a node is down", Possible: func() bool { return len(w.downNodes()) > 0 }, Take: func() {
			pick(w, []func(*pool){w.resize, w.rebuild})(pick(w, []*pool{&w.planes, &w.workers}))
		}},
	}
}

func (w *walk) grow(p *pool, most int) {
	before := p.count
	p.count = min(before+1+w.Random.IntN(2), most)
	w.Note("from %d to %d", before, p.count)
	w.converge(edit{adds: p.names()[before:], copies: true})
}

func (w *walk) shrink(p *pool, fewest int) {
	before := p.names()
	p.count = max(p.count-1-w.Random.IntN(2), fewest)
	w.Note("from %d to %d", len(before), p.count)
	w.converge(edit{removes: before[p.count:]})
}

func (w *walk) resize(p *pool) {
	before := p.memoryMiB
	p.memoryMiB = pick(w, where([]int{2048, 3072, 4096}, func(size int) bool { return size != before }))
	w.Note("%s to %d MiB", p.label, p.memoryMiB)
	e := edit{rolls: p.names()}
	if p == &w.planes && p.count == 2 {
		e.undo = func() { p.memoryMiB = before }
	}
	w.converge(e)
}

func (w *walk) rebuild(p *pool) {
	p.revision++
	w.Note("%s to %s", p.label, p.data())
	w.converge(edit{rolls: p.names(), copies: true})
}

func (w *walk) replace(p pool) {
	name := pick(w, p.names())
	w.Note("%s", name)
	w.converge(edit{rolls: []string{name}, copies: true, args: []string{"-replace=" + addressOf(name)}})
	w.release(name)
}

func (w *walk) toggleHA() {
	w.underHA = !w.underHA
	w.Note("to %t", w.underHA)
	w.converge(edit{joinsHA: w.underHA})
}

// converge applies the edit. Where the model predicts a refusal, it sees that one comes and does no
// harm, takes the cause away, and applies again.
func (w *walk) converge(e edit) {
	for phrase := w.obstacle(e); phrase != ""; phrase = w.obstacle(e) {
		w.Note("refused with %q", phrase)
		w.apply(e, e.removes).ExpectError(phrase)
		w.expectInService(where(w.runningNodes(), func(name string) bool { return !slices.Contains(e.adds, name) })...)
		if len(w.down) == 0 {
			w.Note("undone")
			e.undo()
			e = edit{}
		}
		for len(w.down) > 0 {
			w.restoreHost()
		}
	}
	w.apply(e, slices.Concat(e.rolls, e.removes)).ExpectSuccess()
	w.release(e.removes...)
}

// release notes that the nodes' VMs are gone, which leaves their volumes detached.
func (w *walk) release(names ...string) {
	for _, v := range w.volumes {
		if slices.Contains(names, v.node) {
			v.node = ""
		}
	}
}
