package functions_test

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

func TestProviderIDsAreBuiltAndParsedWithoutProxmox(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		ws := testenv.NewWorkspace(t).Using(cli).Write(`
			output "id" { value = provider::pve::provider_id("pve-dc1", 120) }
			output "parts" { value = provider::pve::parse_provider_id("proxmox://pve-dc1/120") }`)
		ws.Apply()
		id, parts := ws.Output("id").String(), ws.Output("parts").String()
		if id != "proxmox://pve-dc1/120" || parts != `{"region":"pve-dc1","vm_id":120}` {
			t.Fatalf("%s, %s", id, parts)
		}
	})
}

func TestBadArgumentsAreNamed(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		testenv.NewWorkspace(t).Using(cli).Write(`
			output "a" { value = provider::pve::provider_id("eu/west", 120) }
			output "b" { value = provider::pve::provider_id("dc", 12) }
			output "c" { value = provider::pve::parse_provider_id("proxmox://8af7110d-bfad-407a-a663-9527d10a6583") }`).
			Try("plan").ExpectError(`"region"`, "label").ExpectError(`"vm_id"`, "between 100").ExpectError(`"id"`, "proxmox://UUID")
	})
}
