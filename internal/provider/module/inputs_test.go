package module

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/testenv"
)

func network(attributes string) string {
	return `network = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", ` + attributes + ` }`
}

func sdn(attributes string) string {
	return `network = { sdn = { name = "NAME", cidr = "10.20.0.0/24", hosts = ["pve1"] }, dns = ["192.0.2.53"], ` + attributes + ` }`
}

func external(attributes string) string {
	return `external = { ` + externalNIC + `, ` + attributes + ` }`
}

func pools(text string) string { return "worker_pools = { " + text + " }" }

// Each slip is a call of its own. A plan reports those of one phase, so a few plans cover them all.
func TestSlipsAreRefusedAtPlanWithTheirFix(t *testing.T) {
	t.Parallel()
	early := map[string]string{
		"Set name to":                              `name = "Prod"`,
		"Set distribution to":                      `distribution = "rke2"`,
		"all three numbers":                        `kubernetes_version = "1.34"`,
		"are named cores, memory_mib and disk_gib": `control_plane = { count = 1, memory = 8192 }`,
		"They are named vlan and dns":              network(`api_vip = "192.0.2.10", vlan_id = 20`),
		"Write removed = true":                     `node_overrides = { NAME-cp-1 = { remove = true } }`,
		"Add pve2, pve3 to hosts":                  `hosts = ["pve1"]` + "\n" + pools(`a = { count = 1, address_block = 1, hosts = ["pve1", "pve2", "pve3"] }`),
		"Write reboot = true":                      `rollout = { restart = true }`,
		"A pool's image has no sha256":             pools(`a = { count = 1, address_block = 1, image = { path = "node.img", sha256 = "00" } }`),
		"has no effect with DHCP":                  `network = { bridge = "vmbr0", gateway = "192.0.2.1", api_vip = "192.0.2.10" }`,
		"within network.cidr":                      network(`api_vip = "198.51.100.10"`),
		"is the gateway's address":                 network(`api_vip = "192.0.2.1"`),
		"(192.0.0.0/16), the Services' range":      network(`pod_cidr = "192.0.0.0/16"`),
		"(10.96.0.0/12) and the nodes' network":    `network = { bridge = "vmbr0", api_vip = "10.100.0.10" }`,
		"which names the control planes":           pools(`cp = { count = 1, address_block = 1 }`),

		"Set either network.bridge":      sdn(`bridge = "vmbr0"`),
		"has no DHCP server":             sdn(`addressing = "dhcp"`),
		"It has its own cidr and mtu":    sdn(`mtu = 1400`),
		"Set network.dns to":             `network = { sdn = { name = "NAME", cidr = "10.20.0.0/24" } }`,
		"within network.sdn.cidr":        sdn(`api_vip = "10.20.0.1"`),
		"has one virtual address":        network(`api_vip = "192.0.2.10", ` + external(`api_vip = "198.51.100.10"`)),
		"within network.external.cidr":   network(external(`api_vip = "192.0.2.10"`)),
		"would carry nothing":            network(external("")),
		"pool is on one network":         network(`ingress_pool = ["192.0.2.240"], ` + external(`ingress_pool = ["198.51.100.20"]`)),
		"sources go in firewall.presets": `firewall = { kubernetes_api = ["203.0.113.0/24"] }`,
		"The keys of firewall.presets":   `firewall = { presets = { ssh = [] } }`,
		"has no source.":                 `firewall = { rules = { a = { protocol = "tcp", port = "22", source = ["203.0.113.7"] } } }`,
	}
	// The errors of those above would hide these, so they share as few plans as possible.
	late := map[string]string{
		"It has no default":                          `kubernetes_version = null`,
		"Set either image":                           `image = { path = "node.img" }`,
		"needs a control plane":                      `control_plane = null`,
		"known before any node boots":                `network = { bridge = "vmbr0" }`,
		"block 0, where control_plane would grow":    network(`api_vip = "192.0.2.60"`),
		"It is missing from: a.":                     pools(`a = { count = 1 }`),
		"a and b share block 1":                      pools(`a = { count = 1, address_block = 1 }, b = { count = 0, address_block = 1 }`),
		"no room for index 0 of block 5":             pools(`a = { count = 1, address_block = 5 }`),
		"holds 50 nodes":                             pools(`a = { count = 51, address_block = 1 }`),
		"A host name holds 63":                       pools(strings.Repeat("a", 48) + ` = { count = 1, address_block = 1 }`),
		"never ahead":                                pools(`a = { count = 1, address_block = 1, kubernetes_version = "1.34.10" }`),
		"names no node of this cluster: cp-1":        `node_overrides = { cp-1 = { removed = true } }`,
		"192.0.2.1 to network.gateway and":           `node_overrides = { NAME-cp-1 = { address = "192.0.2.1" } }`,
		"an address outside network.cidr":            `node_overrides = { NAME-cp-1 = { address = "192.0.3.1" } }`,
		`vendor_data is for distribution = "custom"`: `vendor_data = "#cloud-config"`,
		"Set image.prepare.address":                  sdn("") + "\ntemplate = null\n" + `image = { path = "node.img", prepare = {} }`,
		"does not reach pve2 in hosts":               sdn("") + "\n" + `hosts = ["pve1", "pve2"]`,
		"inside network.external.ingress_pool":       network(external(`api_vip = "198.51.100.10", ingress_pool = ["198.51.100.8/29"]`)),
		"a range with its lower end first":           network(`ingress_pool = ["192.0.2.250-192.0.2.240"]`),
		"reaches outside its network":                network(`ingress_pool = ["192.0.2.250-192.0.3.5"]`),
		"overlaps address block 0":                   network(`ingress_pool = ["192.0.2.60"]`),
		"Set firewall.nat_cidrs":                     `firewall = {}` + "\n" + sdn(external(`api_vip = "198.51.100.10"`)),
		"With DHCP, set network.cidr":                `firewall = {}` + "\n" + `network = { bridge = "vmbr0", api_vip = "192.0.2.10" }`,
		"-cp-1 (192.0.2.11), which the other":        `firewall = { cluster_cidrs = ["198.51.100.0/24"] }`,
	}
	slips := maps.Clone(early)
	maps.Copy(slips, late)
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		ws := testenv.Start(t).Workspace(t).Using(cli).AddModule()
		left := append(slices.Sorted(maps.Keys(early)), slices.Sorted(maps.Keys(late))...)
		if cli == testenv.Terraform {
			// The checks are the same HCL under both, and Terraform takes far longer over them.
			all := slices.Sorted(maps.Keys(slips))
			left = slices.DeleteFunc(left, func(message string) bool { return slices.Index(all, message)%7 != 0 })
		}
		for len(left) > 0 {
			// A slip that an earlier phase's errors hide waits for the next round, and holds up no batch.
			var hidden []string
			var result *testenv.Result
			// Terraform's time grows much faster than the number of calls.
			for batch := range slices.Chunk(left, 7) {
				ws.Write(callEach(slips, batch)).Run("get")
				result = ws.Try("plan")
				for _, message := range batch {
					if !slices.ContainsFunc(result.Errors, func(d testenv.Diagnostic) bool { return strings.Contains(d.Detail, message) }) {
						hidden = append(hidden, message)
					}
				}
			}
			if len(hidden) == len(left) {
				t.Fatalf("want errors that say %q, but %s", left, result)
			}
			left = hidden
		}
	})
}

func callEach(slips map[string]string, messages []string) string {
	var config strings.Builder
	for i, message := range messages {
		// Always four characters, since one slip makes a host name just too long.
		name, line := fmt.Sprintf("p%03d", i), slips[message]
		text := call(staticCluster, `control_plane = { count = 1 }`, `name = "NAME"`, line)
		config.WriteString(strings.NewReplacer(`"cluster"`, `"`+name+`"`, "NAME", name).Replace(text))
	}
	return config.String()
}

func TestTheModulesOwnTestsPass(t *testing.T) {
	t.Parallel()
	result := testenv.Start(t).Workspace(t).CopyFiles("modules/cluster", ".").Run("test", "-no-color")
	if !strings.Contains(result.Stdout, "Success!") || strings.Contains(result.Stdout, " 0 passed") {
		t.Fatal(result.Stdout)
	}
}
