package faults

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

const (
	onCeph     = `template = "ubuntu-shared"`
	onPVE2     = `hosts = ["pve2"]`
	bootsTwice = `rollout = { reboot = true, rebuild = true }`
)

// nodeVM is the node n-1. Its id is left to the provider, so that nothing but the provider prevents a twin.
func nodeVM(lines ...string) string {
	return `resource "pve_k8s_node_vm" "one" {
cluster  = "test"
name     = "n-1"
networks = [{ bridge = "vmbr0", address = "192.0.2.21/24", gateway = "192.0.2.1" }]
` + strings.Join(lines, "\n") + "\n}\n"
}

func userData(command, delivery string) string {
	return `cloud_init = { user_data = "#cloud-config\nruncmd: [` + command + `]\n", delivery = "` + delivery + `" }`
}

func wall(presets string) string {
	return `firewall = { cluster_cidrs = ["192.0.2.0/24"], presets = { ` + presets + ` } }`
}

// nodeScenario adds two pools and a protected template on local storage, and hides what is random in a node.
func nodeScenario(s scenario, more ...testenv.Option) scenario {
	s.resource = "pve_k8s_node_vm"
	s.noise = append(s.noise, regexp.MustCompile(`((?:claim|built)=)\w+`), regexp.MustCompile(`(serial=)[\w+/=]{16,}`),
		regexp.MustCompile(`(-disk-)\d+`)) // A disk that replaces another gets the next number.
	s.world = func(*testing.T) []testenv.Option {
		return append([]testenv.Option{testenv.WithWorld(func(w *pvesim.World) {
			w.Pools = append(w.Pools, pvesim.Pool{ID: "old"}, pvesim.Pool{ID: "new"})
			config := maps.Clone(w.VMs[0].Config)
			config["name"], config["protection"] = "guarded", "1"
			config["scsi0"], config["ide2"] = "local-lvm:base-9100-disk-0,size=3584M", "local-lvm:vm-9100-cloudinit,media=cdrom"
			w.VMs = append(w.VMs, pvesim.VM{ID: 9100, Host: "pve1", Config: config})
		})}, more...)
	}
	return s
}

func attachCSIVolume(r *rig) { r.sim.API.AttachCSIVolume(r.sim.API.VMNamed("n-1").ID, "ceph-vm") }

// bootedWith wants the guest to have read that user data.
func bootedWith(command string) func(*rig) {
	return func(r *rig) {
		guest, up := r.sim.Guest(r.sim.API.VMNamed("n-1").ID)
		if !up || !strings.Contains(string(guest.UserData), command) {
			r.t.Errorf("the guest did not boot with %s: up is %t, and it read %q", command, up, guest.UserData)
		}
	}
}

// restartedSinceGrowth wants a start after the last resize, as only a boot grows the file system.
func restartedSinceGrowth(r *rig) {
	waiting := false
	for _, request := range r.sim.Requests() {
		if request.Method != http.MethodGet && request.Status == http.StatusOK {
			boots := strings.HasSuffix(request.Path, "/status/reboot") || strings.HasSuffix(request.Path, "/status/start")
			waiting = waiting && !boots || strings.HasSuffix(request.Path, "/resize")
		}
	}
	if waiting {
		r.t.Error("the disk grew, but the node was not restarted")
	}
}

var _ = register(
	nodeScenario(scenario{name: "node-across-hosts", steps: []step{{
		name: "create", check: bootedWith("first"),
		config: nodeVM(`template = "guarded"`, onPVE2, userData("first", "disk"), `disk_gib = 10`,
			`data_disks = { logs = { size_gib = 1 } }`, `pool = "old"`, wall(""), `protection = true`),
	}}}),
	nodeScenario(scenario{name: "node-snippets", release: 8, arrange: interceptSFTP, steps: []step{
		{name: "create", config: nodeVM(onCeph, onPVE2, userData("first", "snippet")), check: bootedWith("first")},
		{name: "delete", before: attachCSIVolume},
	}}, testenv.WithSSH()),
	nodeScenario(scenario{name: "node-edit", steps: []step{
		{name: "create", given: true, config: nodeVM(onCeph, `tags = ["a"]`, `pool = "old"`, `protection = true`, `hosts = ["pve1", "pve2"]`,
			wall(`http = null`), `data_disks = { logs = { size_gib = 1 } }`)},
		{name: "update", before: moveToTheOtherHost, config: nodeVM(onCeph, `tags = ["b"]`, `pool = "new"`, `hosts = ["pve1", "pve2"]`,
			wall(`https = null`), `data_disks = { logs = { size_gib = 2 }, more = { size_gib = 1 } }`, `memory_mib = 4096`)},
	}}),
	nodeScenario(scenario{name: "node-reboot", steps: []step{
		{name: "create", given: true, config: nodeVM(onCeph, onPVE2, bootsTwice, `disk_gib = 10`)},
		{name: "update", before: attachCSIVolume, config: nodeVM(onCeph, onPVE2, bootsTwice, `disk_gib = 20`), check: restartedSinceGrowth},
	}}),
	nodeScenario(scenario{name: "node-rebuild", steps: []step{
		{name: "create", given: true, config: nodeVM(`template = "ubuntu-cloudinit"`, onPVE2, bootsTwice, `disk_gib = 10`, userData("first", "disk"))},
		{name: "update", before: attachCSIVolume, check: bootedWith("second"),
			config: nodeVM(`template = "ubuntu-cloudinit"`, onPVE2, bootsTwice, `disk_gib = 10`, userData("second", "disk"))},
	}}),
	nodeScenario(scenario{name: "node-uefi", steps: []step{
		{name: "create", check: bootedWith("first"), config: nodeVM(`template = "uefi-old"`, onPVE2, bootsTwice, userData("first", "disk"))},
		{name: "update", check: bootedWith("second"), config: nodeVM(`template = "uefi-new"`, onPVE2, bootsTwice, userData("second", "disk"))},
	}}, testenv.WithWorld(addUEFITemplates)),
)

func moveToTheOtherHost(r *rig) {
	vm := r.sim.API.VMNamed("n-1")
	r.sim.API.Migrate(vm.ID, map[string]string{"pve1": "pve2", "pve2": "pve1"}[vm.Host])
	attachCSIVolume(r)
}

// addUEFITemplates adds two with a TPM. The newer is a q35, and has its disk on another bus.
func addUEFITemplates(w *pvesim.World) {
	for id, own := range map[int]map[string]string{
		9101: {"name": "uefi-old", "boot": "order=sata0", "sata0": "ceph-vm:base-9101-disk-0,size=3584M"},
		9102: {"name": "uefi-new", "boot": "order=scsi0", "scsi0": "ceph-vm:base-9102-disk-0,size=3584M", "machine": "q35"},
	} {
		maps.Copy(own, map[string]string{
			"template": "1", "bios": "ovmf", "memory": "2048",
			"efidisk0":  fmt.Sprintf("ceph-vm:base-%d-disk-1,efitype=4m,size=1M", id),
			"tpmstate0": fmt.Sprintf("ceph-vm:base-%d-disk-2,size=4M,version=v2.0", id),
		})
		w.VMs = append(w.VMs, pvesim.VM{ID: id, Host: "pve1", Config: own})
	}
}
