package daytwo

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	templateHost      = "pve1"
	mostControlPlanes = 5
	mostWorkers       = 4
)

// pool is the configuration of the control planes or of the workers.
type pool struct {
	label                      string
	count, memoryMiB, revision int
	// firstID is 0 to leave the ids to the provider.
	firstID int
}

func (p pool) names() (names []string) {
	for i := range p.count {
		names = append(names, fmt.Sprint(p.label, "-", i))
	}
	return names
}

func (p pool) data() string { return fmt.Sprint("revision-", p.revision) }

func (p pool) lines() []string {
	lines := []string{`rollout = { reboot = true, rebuild = true }`, fmt.Sprint("memory_mib = ", p.memoryMiB), userData(p.data())}
	if p.firstID != 0 {
		lines = append(lines, fmt.Sprintf("vm_id = %d + count.index", p.firstID))
	}
	return lines
}

func addressOf(name string) string {
	return "pve_k8s_node_vm." + strings.Replace(name, "-", "[", 1) + "]"
}

func isControlPlane(name string) bool { return strings.HasPrefix(name, "cp-") }

// volume is one of the CSI driver's. node is empty while it is detached.
type volume struct {
	id, storage, host string
	node, slot, drive string
}

func (v *volume) local() bool { return v.storage == "local-lvm" }

// model is what the walk has asked for and done. Only hostOf comes from Proxmox, since placement
// and HA are free to choose.
type model struct {
	planes, workers pool
	underHA         bool
	upgraded        bool
	up, down        []string // hosts
	hostOf          map[string]string
	volumes         []*volume
}

func (m *model) config(etcd string) string {
	config := controlPlanes(m.planes.count, append(m.planes.lines(), etcd)...) + workers(m.workers.count, m.workers.lines()...)
	if m.underHA {
		config += "resource \"pve_ha_group\" \"cp\" {\nname = \"cp\"\nvm_ids = pve_k8s_node_vm.cp[*].vm_id\n}\n"
	}
	return config
}

func (m *model) names() []string { return append(m.planes.names(), m.workers.names()...) }

func where[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(each T) bool { return !keep(each) })
}

func (m *model) isDown(name string) bool { return slices.Contains(m.down, m.hostOf[name]) }

// downNodes includes those that have left the configuration and are still there.
func (m *model) downNodes() []string { return where(slices.Sorted(maps.Keys(m.hostOf)), m.isDown) }

func (m *model) runningNodes() []string {
	return where(m.names(), func(name string) bool { return !m.isDown(name) })
}

// canSpare tells whether Proxmox and etcd both keep their quorum without the host.
func (m *model) canSpare(host string) bool {
	left := where(m.planes.names(), func(name string) bool { return !m.isDown(name) && m.hostOf[name] != host })
	return len(m.up)-1 > len(m.down)+1 && 2*len(left) > m.planes.count
}

// edit is what a step asks of the provider, beyond the configuration.
type edit struct {
	// rolls, adds and removes name the nodes that restart, are cloned and are destroyed.
	rolls, adds, removes []string
	// copies tells that it needs the template's disk, and joinsHA that the control planes go under HA.
	copies, joinsHA bool
	args            []string
	// undo takes back an edit that two control planes can never follow.
	undo func()
}

// obstacle predicts why the provider must refuse the edit: a phrase of its error, or nothing.
func (m *model) obstacle(e edit) string {
	down := m.downNodes()
	planeDown := slices.ContainsFunc(down, isControlPlane)
	switch {
	case e.copies && slices.Contains(m.down, templateHost), slices.ContainsFunc(slices.Concat(e.rolls, e.removes), m.isDown):
		return "is down"
	case len(e.rolls) > 0 && len(down) > 0, planeDown && slices.ContainsFunc(e.removes, isControlPlane):
		return "cannot go down while"
	case e.joinsHA && planeDown:
		return "cannot be put under HA now"
	case e.undo != nil:
		return "would cost etcd its quorum"
	}
	return ""
}
