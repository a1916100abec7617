package provider

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const addonEntry = `locals {
	a = { url = "https://a.example.com/api2/json", insecure = false, region = "no", token_id = "*a: [b]!c #d", token_secret = "1e3\n- x: 'y\"" }
}
`

func TestTheFunctionsAnswerWithoutProxmox(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		ws := testenv.NewWorkspace(t).Using(cli).Write(addonEntry + `
			output "given" { value = [local.a, merge(local.a, { region = "010" })] }
			output "read" { value = yamldecode(provider::pve::addon_config([local.a, merge(local.a, { region = "010" })])).clusters }
			output "anchors" { value = [
				provider::pve::anchor_address("169.254.32.0/20", "prod", "prod-cp-1"), provider::pve::anchor_address("169.254.32.0/20", "dev", "prod-cp-1"),
				provider::pve::anchor_address("169.254.32.0/20", "prod", "prod-w-1"), provider::pve::anchor_address("169.254.0.0/16", "prod", "w-177")] }
			output "addresses" { value = [
				provider::pve::node_address("192.0.2.0/24", 0, 0), provider::pve::node_address("192.0.2.0/24", 1, 49), provider::pve::node_address("10.0.0.0/23", 5, 0)] }
			output "id" { value = provider::pve::provider_id("pve-dc1", 120) }
			output "parts" { value = provider::pve::parse_provider_id("proxmox://pve-dc1/120") }`)
		ws.Apply()
		for name, want := range map[string]string{
			// Text that YAML would take for something else stays text.
			"read": ws.Output("given").String(),
			// Running nodes hold these addresses. The last name's first hash is a reserved address.
			"anchors":   `["169.254.35.255/32","169.254.45.89/32","169.254.41.49/32","169.254.244.10/32"]`,
			"addresses": `["192.0.2.11","192.0.2.110","10.0.1.5"]`,
			"id":        "proxmox://pve-dc1/120",
			"parts":     `{"region":"pve-dc1","vm_id":120}`,
		} {
			expect.Equal(t, "the output "+name, ws.Output(name).String(), want)
		}
	})
}

func TestAFunctionNamesTheArgumentThatItRefuses(t *testing.T) {
	t.Parallel()
	refusals := map[string][]string{
		`addon_config([local.a, local.a])`: {`both have the region "no"`},
		`addon_config([])`:                 {"is empty"},
		`addon_config([merge(local.a, { url = "https://a.example.com" })])`: {"url of entry 0"},
		`addon_config([merge(local.a, { token_secret = null })])`:           {"needs both"},
		`addon_config([null])`:                                                {"entry 0 is null"},
		`addon_config([local.a, null])`:                                       {"entry 1 is null"},
		`anchor_address("10.0.0.0/20", "prod", "a")`:                          {`"cidr"`, "within 169.254.0.0/16"},
		`anchor_address("169.254.255.0/24", "prod", "a")`:                     {`"cidr"`, "is reserved"},
		`anchor_address("169.254.32.0/20", "prod", "")`:                       {"needs both"},
		`node_address("192.0.2.0/24", 4, 44)`:                                 {"ends at index 43 of block 4"},
		`node_address("192.0.2.7/24", 0, 0)`:                                  {`"cidr"`, "write 192.0.2.0/24"},
		`node_address("2001:db8::/64", 0, 0)`:                                 {`"cidr"`, "not an IPv4 network"},
		`provider_id("eu/west", 120)`:                                         {`"region"`, "label"},
		`provider_id("dc", 12)`:                                               {`"vm_id"`, "between 100"},
		`parse_provider_id("proxmox://8af7110d-bfad-407a-a663-9527d10a6583")`: {`"id"`, "proxmox://UUID"},
	}
	config := addonEntry
	for call := range refusals {
		config += fmt.Sprintf("output \"at%d\" { value = provider::pve::%s }\n", len(config), call)
	}
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		result := testenv.NewWorkspace(t).Using(cli).Write(config).Try("plan")
		for call, phrases := range refusals {
			result.ExpectError(append([]string{call}, phrases...)...)
		}
	})
}
