package acceptance

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

// neighbour is someone else's VM, on an id of the target's range.
const neighbour = 8801

// simulated is a target that allows every scenario.
type simulated struct {
	*target
	sim *testenv.Sim
}

func simulate(t *testing.T, need kubernetesNeed, options ...testenv.Option) simulated {
	image := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(testenv.QCOW2(3)) }))
	t.Cleanup(image.Close)
	env := settings{
		imageVariable: image.URL + "/node.qcow2", storageVariable: "ceph-vm", bridgeVariable: "vmbr0", idsVariable: "8800-8899",
		vipVariable: "192.0.2.10", sdnVariable: "10.50.0.0/24", haVariable: "true", cephVariable: "true",
	}.named()
	if need != noKubernetes {
		k := kubeenv.Start(t)
		if env[kubeconfigVariable] = k.KubeconfigFile(); need == guestsKubernetes {
			options = append(options, testenv.WithKubernetes(k))
		}
	}
	sim := testenv.Start(t, append(options, testenv.WithSSH())...)
	maps.Copy(env, usersSettings(testenv.Environ(sim.Env())))
	sim.API.Clone(9001, neighbour, "neighbour", "full=1")
	return simulated{newTarget(t, env), sim}
}

// sharedWrites are the only writes that name nothing of the target's. They are why the SDN scenario is opt-in.
var sharedWrites = regexp.MustCompile(`^(PUT /cluster/sdn|POST /cluster/sdn/controllers|(POST|DELETE) /cluster/sdn/lock)( |$)`)

// expectNoTrace wants Proxmox as it was, and every write meanwhile to be about the target's own objects.
func (s simulated) expectNoTrace(action func()) {
	before := s.inventory()
	for _, write := range s.sim.WritesDuring(action) {
		call := write.Method + " " + write.Path
		for _, name := range slices.Sorted(maps.Keys(write.Params)) {
			call += fmt.Sprintf(" %s=%s", name, write.Params.Get(name))
		}
		if !s.mayWrite(call) {
			s.t.Errorf("this write is not about the scenario's own objects: %s", call)
		}
	}
	expect.Same(s.t, "the objects in Proxmox", slices.Sorted(slices.Values(s.inventory())), slices.Sorted(slices.Values(before))...)
}

func (s simulated) mayWrite(call string) bool {
	foreign := func(id int) bool { return id == neighbour || !s.ids.holds(id) }
	return !slices.ContainsFunc(vmIDs(call), foreign) && (s.owns(call) || sharedWrites.MatchString(call))
}
