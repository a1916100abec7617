package faults

import (
	"cmp"
	"regexp"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

// scenario is a part of the life of a resource. Each file declares its own with register.
type scenario struct {
	name     string
	resource string // what its cases are counted under
	release  int    // zero means 9
	// world adds to the default world and its foreign objects. It runs for each case.
	world func(t *testing.T) []testenv.Option
	// arrange runs before the first step. What it makes is foreign.
	arrange func(r *rig)
	steps   []step
	// noise matches what is random in the inventory, beyond VMIDs, UUIDs, MACs and long keys.
	// If it has a group, the first is kept.
	noise []*regexp.Regexp
	// observe adds lines to the inventory, for what Proxmox does not hold.
	observe func(r *rig) []string
	// byHand covers the cases that take a command from the user.
	byHand *remedy
}

// step is one apply. Every case of a later step repeats it, so scenarios are best kept short.
type step struct {
	name   string
	config string // empty destroys everything
	// before runs once, ahead of the step's first apply.
	before func(r *rig)
	// given marks a step that only sets the scene: it meets no faults.
	given bool
	// after is what the user does once the step has converged. It meets no faults.
	after func(r *rig)
	// check runs when the step has converged, for what an inventory cannot show.
	check func(r *rig)
}

var scenarios []scenario

func register(s ...scenario) bool {
	scenarios = append(scenarios, s...)
	return true
}

// rig is the cluster and the workspace of one run of a scenario.
type rig struct {
	t   *testing.T
	sim *testenv.Sim
	ws  *testenv.Workspace
	// kube is nil unless the scenario sets it.
	kube  *kubeenv.Cluster
	aside aside

	scenario scenario
	kill     func() error
	atStart  inventory
}

func (s scenario) start(t *testing.T) *rig {
	options := []testenv.Option{testenv.WithRelease(cmp.Or(s.release, 9)), testenv.WithWorld(addForeigners)}
	if s.world != nil {
		options = append(options, s.world(t)...)
	}
	r := &rig{t: t, sim: testenv.Start(t, options...), scenario: s}
	r.ws = r.sim.Workspace(t)
	r.kill = r.ws.Killable()
	r.sim.API.Do("POST", "/cluster/firewall/rules", "type=in", "action=ACCEPT", "dport=8443", "proto=tcp", "comment=foreign")
	r.sim.API.Do("POST", "/nodes/pve2/qemu/7000/firewall/rules", "type=in", "action=DROP", "comment=foreign")
	if s.arrange != nil {
		s.arrange(r)
	}
	r.atStart = r.inventory()
	return r
}

// addForeigners gives every scenario something of each kind that it must leave alone.
func addForeigners(w *pvesim.World) {
	w.VMs = append(w.VMs, pvesim.VM{ID: 7000, Host: "pve2", Running: true, Config: map[string]string{
		"name": "foreign", "memory": "1024", "scsi0": "local-lvm:vm-7000-disk-0,size=4G",
	}})
	w.Pools = append(w.Pools, pvesim.Pool{ID: "foreign", VMs: []int{7000}})
	w.Users = append(w.Users, pvesim.User{ID: "foreign@pve", Tokens: []pvesim.Token{{Name: "theirs"}}})
	w.ACL = append(w.ACL, pvesim.ACLEntry{Path: "/pool/foreign", Subject: "foreign@pve", Role: "PVEVMAdmin"})
	for i := range w.Storages {
		switch storage := &w.Storages[i]; storage.ID {
		case "local":
			storage.Volumes = append(storage.Volumes,
				pvesim.Volume{Name: "snippets/foreign.yaml", Data: []byte("#cloud-config\n")},
				pvesim.Volume{Name: "iso/foreign.iso", Data: []byte("theirs")})
		case "ceph-vm":
			storage.Volumes = append(storage.Volumes, pvesim.Volume{Name: "vm-9999-pvc-foreign", SizeBytes: 1 << 30})
		}
	}
}

// prepare readies a step for its apply.
func (r *rig) prepare(s step) {
	if s.before != nil {
		s.before(r)
	}
	r.ws.Write(s.config)
}
