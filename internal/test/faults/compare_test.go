package faults

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
)

var (
	// random matches UUIDs, MACs, and keys of 26 characters.
	random = regexp.MustCompile(`(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:[0-9a-f]{2}:){5}[0-9a-f]{2}|\b[a-z2-7]{26}\b`)
	// vmid goes by what comes before, since a size or a port may equal a random id.
	vmid = regexp.MustCompile(`(VM |vm[-:]|base-|id="?|[:/])(\d+)`)
)

// outcome is what an undisturbed step left, in a form that holds for any run.
type outcome struct {
	lines []string
	// untouched are the lines that were there at the start, and that did not change by one letter.
	untouched []string
}

// normal hides what differs between two good runs. New VMs go by name, so twins give double lines.
func (r *rig) normal(line string, names map[string]string) string {
	for _, noise := range r.scenario.noise {
		line = noise.ReplaceAllString(line, "${1}…")
	}
	return vmid.ReplaceAllStringFunc(random.ReplaceAllString(line, "…"), func(match string) string {
		id := vmid.FindStringSubmatch(match)[2]
		_, foreign := r.atStart.names[id]
		if name, isVM := names[id]; isVM && !foreign {
			return strings.TrimSuffix(match, id) + "<" + name + ">"
		}
		return match
	})
}

func (r *rig) outcome() (o outcome) {
	now := r.inventory()
	for _, line := range now.lines {
		if slices.Contains(r.atStart.lines, line) {
			line = r.normal(line, nil)
			o.untouched = append(o.untouched, line)
		} else {
			line = r.normal(line, now.names)
		}
		o.lines = append(o.lines, line)
	}
	return o
}

func (r *rig) differencesFrom(want outcome) []string {
	got := r.outcome()
	return slices.Concat(
		surplus("extra:   ", got.lines, want.lines),
		surplus("missing: ", want.lines, got.lines),
		surplus("foreign, and changed: ", want.untouched, got.untouched))
}

// surplus lists the lines that are more often in a than in b.
func surplus(label string, a, b []string) (lines []string) {
	left := map[string]int{}
	for _, line := range b {
		left[line]++
	}
	for _, line := range a {
		if left[line]--; left[line] < 0 {
			lines = append(lines, label+line)
		}
	}
	return lines
}

func TestTheComparisonNoticesWhatIsPlanted(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, id int) *rig {
		r := scenario{arrange: func(r *rig) { r.sim.API.Configure(7000, "net0=virtio,bridge=vmbr0") }}.start(t)
		r.sim.API.Clone(9001, id, "ours")
		return r
	}
	want := start(t, 4120).outcome()
	post := func(path string, params ...string) func(*rig) {
		return func(r *rig) { r.sim.API.Do(http.MethodPost, path, params...) }
	}
	for phrase, plant := range map[string]func(*rig){
		"extra:   VM <ours> name":            func(r *rig) { r.sim.API.Clone(9001, 4122, "ours") },
		"vm-<ours>-disk-7":                   post("/nodes/pve3/storage/local-lvm/content", "vmid=4121", "filename=vm-4121-disk-7", "size=1G"),
		"VM <ours> lock":                     plantLock,
		"VM <ours> snapshot":                 post("/nodes/pve1/qemu/4121/snapshot", "snapname=orphan"),
		"VM <ours> rule":                     post("/nodes/pve1/qemu/4121/firewall/rules", "type=in", "action=DROP"),
		"orphan@pve":                         post("/access/users", "userid=orphan@pve"),
		"token of foreign@pve":               post("/access/users/foreign@pve/token/orphan"),
		"HA resource":                        post("/cluster/ha/resources", "sid=vm:4121", "state=ignored"),
		"pending zone":                       post("/cluster/sdn/zones", "zone=orphan", "type=simple"),
		"SDN lock":                           post("/cluster/sdn/lock"),
		"client.orphan":                      func(r *rig) { r.sim.RunCeph("ceph", "auth", "add", "client.orphan") },
		"foreign, and changed: VM 7000 net0": post("/nodes/pve2/qemu/7000/config", "net0=virtio,bridge=vmbr0"),
	} {
		t.Run(phrase, func(t *testing.T) {
			r := start(t, 4121)
			if differences := r.differencesFrom(want); len(differences) > 0 {
				t.Fatalf("two good runs differ: %q", differences)
			}
			plant(r)
			if differences := strings.Join(r.differencesFrom(want), "\n"); !strings.Contains(differences, phrase) {
				t.Errorf("the differences are:\n%s", differences)
			}
		})
	}
}

func plantLock(r *rig) {
	r.sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/snapshot$", HoldTaskMidway: make(chan struct{})})
	if err := r.sim.API.Try(nil, http.MethodPost, "/nodes/pve1/qemu/4121/snapshot", "snapname=endless"); err != nil {
		r.t.Fatal(err)
	}
}
