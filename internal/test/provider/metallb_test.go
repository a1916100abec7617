package provider

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"terraform-provider-pve/internal/test/testenv"
)

func objects(t *testing.T, manifest string) []string {
	t.Helper()
	var all []string
	for document := range strings.SplitSeq(manifest, "---\n") {
		text, err := yaml.YAMLToJSONStrict([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, string(text))
	}
	return all
}

func TestAnAddressPoolIsRenderedAsMetalLBReadsIt(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile("../../../examples/data-sources/pve_metallb_config/data-source.tf")
	if err != nil {
		t.Fatal(err)
	}
	ws := testenv.NewWorkspace(t).Write(string(example) + `
data "pve_metallb_config" "other" {
  addresses      = ["192.0.2.16 - 192.0.2.31", "2001:DB8::/120"]
  name           = "no"
  namespace      = "123"
  interfaces     = ["eth1"]
  auto_assign    = false
  node_addresses = ["192.0.2.15/24", null, "192.0.2.32"]
}
output "other" { value = data.pve_metallb_config.other }`)
	ws.Apply()
	const head = `{"apiVersion":"metallb.io/v1beta1","kind":`
	const ingress, other = `,"metadata":{"name":"ingress","namespace":"metallb-system"},"spec":`, `,"metadata":{"name":"no","namespace":"123"},"spec":`
	want := []string{
		head + `"IPAddressPool"` + ingress + `{"addresses":["192.0.2.200-192.0.2.220","192.0.2.240/32"],"autoAssign":true,"avoidBuggyIPs":true}}`,
		head + `"L2Advertisement"` + ingress + `{"ipAddressPools":["ingress"]}}`,
		head + `"IPAddressPool"` + other + `{"addresses":["192.0.2.16/28","2001:db8::/120"],"autoAssign":false,"avoidBuggyIPs":true}}`,
		head + `"L2Advertisement"` + other + `{"interfaces":["eth1"],"ipAddressPools":["no"]}}`,
	}
	second := ws.Output("other")
	if got := objects(t, ws.Output("metallb_manifest").String()+"---\n"+second.Get("manifest").String()); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	var normalized []string
	if err := second.Get("normalized_addresses").Decode(&normalized); err != nil || !slices.Equal(normalized, []string{"192.0.2.16/28", "2001:db8::/120"}) {
		t.Errorf("normalized_addresses: %q, %v", normalized, err)
	}
}

func TestAnAddressPoolThatIsInUseOrMisspeltIsRefusedAtPlan(t *testing.T) {
	t.Parallel()
	const pool = "addresses = [\"192.0.2.200-192.0.2.220\"]\n"
	slips := map[string]string{
		"overlaps a node's address, 192.0.2.220":          pool + `node_addresses = ["192.0.2.11", "192.0.2.220/24"]`,
		"overlaps the gateway, 192.0.2.200":               pool + `gateway = "192.0.2.200"`,
		"overlaps the API's virtual address, 192.0.2.210": pool + `api_vip = "192.0.2.210"`,
		"overlaps the DHCP range, 192.0.2.100-":           pool + `dhcp_range = "192.0.2.100-192.0.2.200"`,
		"overlaps the DHCP range, 192.0.2.208/30":         pool + `dhcp_range = "192.0.2.208/30"`,
		"List each address once":                          `addresses = ["192.0.2.0/28", "192.0.2.7"]`,
		"is never handed out":                             `addresses = ["192.0.2.255"]`,
		"It has 0 entries":                                `addresses = []`,
		"It has 257 entries":                              `addresses = [for i in range(257) : cidrhost("2001:db8::/64", i)]`,
		`"" is not an address, a CIDR or a range`:         `addresses = [null]`,
		"ends before it starts":                           `addresses = ["192.0.2.9-192.0.2.7"]`,
		`write "192.0.2.0/24" for the network`:            `addresses = ["192.0.2.200/24"]`,
		`"router" is not an address`:                      pool + `gateway = "router"`,
		`"100-199" is not an address`:                     pool + `dhcp_range = "100-199"`,
		`does not take "My Pool"`:                         pool + `name = "My Pool"`,
		`does not take "a.b"`:                             pool + `namespace = "a.b"`,
		`can be named "eth0 eth1"`:                        pool + `interfaces = ["eth0 eth1"]`,
	}
	var config strings.Builder
	for _, body := range slips {
		fmt.Fprintf(&config, "data \"pve_metallb_config\" \"p%d\" {\n%s\n}\n", config.Len(), body)
	}
	result := testenv.NewWorkspace(t).Write(config.String()).Try("plan")
	for message := range slips {
		if !slices.ContainsFunc(result.Errors, func(d testenv.Diagnostic) bool { return strings.Contains(d.Detail, message) }) {
			t.Errorf("no error says %q", message)
		}
	}
	if t.Failed() || len(result.Errors) != len(slips) {
		t.Errorf("want %d errors, but %s", len(slips), result)
	}
}
