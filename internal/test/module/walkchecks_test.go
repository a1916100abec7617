package module

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const (
	walkApp      = "shop"
	walkReplicas = 2
)

// leeway is what may happen to the guests in one apply.
type leeway int

const (
	nothingLost leeway = iota
	// noWorkerLeft is for the rebuild of a cluster's only worker.
	noWorkerLeft
	everything
)

// guestWatch checks, at each boot and stop, what could be mended again before the apply ends.
type guestWatch struct {
	*journal
	lock    sync.Mutex
	running map[int]guest.VM
	// founder is the boot disk that initialised etcd.
	founder string
	leeway  leeway
	changes int
	faults  []string
}

func (g *guestWatch) allow(l leeway) {
	g.lock.Lock()
	defer g.lock.Unlock()
	g.leeway, g.changes = l, 0
}

func (g *guestWatch) Booted(vm guest.VM) {
	g.lock.Lock()
	for _, other := range g.running {
		if len(vm.Addresses) > 0 && slices.Contains(other.Addresses, vm.Addresses[0]) {
			g.faults = append(g.faults, fmt.Sprintf("%s started on %s, the address of %s", vm.Hostname, vm.Addresses[0], other.Hostname))
		}
	}
	if bytes.Contains(vm.MetaData, []byte("cluster-init")) {
		if g.founder != "" && g.founder != vm.InstallID {
			g.faults = append(g.faults, vm.Hostname+" initialised a second cluster")
		}
		g.founder = vm.InstallID
	}
	g.running[vm.ID] = vm
	g.changes++
	g.lock.Unlock()
	g.journal.Booted(vm)
}

func (g *guestWatch) Stopped(vm guest.VM) {
	g.lock.Lock()
	delete(g.running, vm.ID)
	role := roles([]string{vm.Hostname})
	last := !slices.ContainsFunc(slices.Collect(maps.Values(g.running)), func(other guest.VM) bool { return roles([]string{other.Hostname}) == role })
	if last && (g.leeway == nothingLost || g.leeway == noWorkerLeft && role == "c") {
		g.faults = append(g.faults, vm.Hostname+" stopped, and was the last of its role")
	}
	g.changes++
	g.lock.Unlock()
	g.journal.Stopped(vm)
}

func (g *guestWatch) report() (disks map[string]string, changes int, faults []string) {
	g.lock.Lock()
	defer g.lock.Unlock()
	disks = map[string]string{}
	for _, vm := range g.running {
		disks[vm.Hostname] = vm.InstallID
	}
	return disks, g.changes, slices.Clone(g.faults)
}

// attempt applies, and checks what has to hold whether or not that succeeds.
func (w *walk) attempt(next walkConfig) *testenv.Result {
	w.t.Helper()
	w.guests.allow(nothingLost)
	if workers := next.nodes(next.workerPools()...); len(workers) == 1 && slices.Equal(next.nodes(), w.applied.nodes()) {
		w.guests.allow(noWorkerLeft)
	}
	result := w.write(next).Try("apply")
	if w.applied.pools == nil {
		result.ExpectSuccess()
	}
	disks, _, faults := w.guests.report()
	for claim, volume := range w.volumes {
		if disks[volume.node] != volume.disk {
			faults = append(faults, "the volume of "+claim+" went with the disk of "+volume.node)
		}
	}
	for _, token := range w.addonTokens() {
		if err := w.API.As(token).Try(nil, http.MethodGet, "/version"); err != nil {
			faults = append(faults, "a Secret holds a dead token: "+err.Error())
		}
	}
	if result.ExitCode == 0 {
		faults = append(faults, w.nodesWithoutPods(next)...)
	}
	if len(faults) > 0 {
		w.t.Fatalf("%s\nafter %s", strings.Join(faults, "\n"), result)
	}
	return result
}

func (w *walk) nodesWithoutPods(c walkConfig) (faults []string) {
	for _, name := range c.nodes() {
		taints := strings.Join(w.k.Taints(name), " ")
		if !w.k.Ready(name) || w.k.Node(name).Spec.Unschedulable || strings.Contains(taints, kubesim.Uninitialized) {
			faults = append(faults, fmt.Sprintf("%s cannot run pods, with the taints %q", name, taints))
		}
	}
	return faults
}

var tokenHalves = regexp.MustCompile(`token_id"?: *"?([^"\s]+)(?s:.*?)token_secret"?: *"?([^"\s]+)`)

// addonTokens returns the tokens in the Secrets of the CCM and the CSI driver.
func (w *walk) addonTokens() (tokens []string) {
	w.t.Helper()
	for _, config := range []string{
		w.secret("kube-system", "proxmox-cloud-controller-manager", "config.yaml"), w.secret("csi-proxmox", "proxmox-csi-plugin", "config.yaml"),
	} {
		halves := tokenHalves.FindStringSubmatch(config)
		if halves == nil {
			w.t.Fatal("an add-on's Secret has no token")
		}
		tokens = append(tokens, halves[1]+"="+halves[2])
	}
	return tokens
}

// expectRefusal is for the last attempt, which must have left every guest as it was.
func (w *walk) expectRefusal(result *testenv.Result, phrases ...string) {
	w.t.Helper()
	w.Note("refused with %q", phrases)
	for _, phrase := range phrases {
		result.ExpectError(phrase)
	}
	_, changes, _ := w.guests.report()
	expect.Equal(w.t, "the guests that a refused apply started or stopped", changes, 0)
}

// checkSettled is for the end of a step.
func (w *walk) checkSettled() {
	w.t.Helper()
	w.ws.ExpectEmptyPlan()
	expect.Same(w.t, "the Nodes", w.k.NodeNames(), w.applied.nodes()...)
	expect.Same(w.t, "the VMs", w.API.VMNames(), w.applied.nodes()...)
	w.k.AwaitPods(walkApp, walkReplicas)
}
