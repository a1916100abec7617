package functions_test

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

const entry = `locals {
	a = { url = "https://a.example.com/api2/json", insecure = false, region = "no", token_id = "*a: [b]!c #d", token_secret = "1e3\n- x: 'y\"" }
}
`

func TestAddonConfigKeepsTextAsText(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		ws := testenv.NewWorkspace(t).Using(cli).Write(entry + `
			output "given" { value = [local.a, merge(local.a, { region = "010" })] }
			output "read" { value = yamldecode(provider::pve::addon_config([local.a, merge(local.a, { region = "010" })])).clusters }`)
		ws.Apply()
		if given, read := ws.Output("given").String(), ws.Output("read").String(); given != read {
			t.Fatalf("gave %s\nread %s", given, read)
		}
	})
}

func TestAddonConfigRefusesWhatTheAddonsWouldMisread(t *testing.T) {
	t.Parallel()
	testenv.NewWorkspace(t).Write(entry + `
		output "a" { value = provider::pve::addon_config([local.a, local.a]) }
		output "b" { value = provider::pve::addon_config([]) }
		output "c" { value = provider::pve::addon_config([merge(local.a, { url = "https://a.example.com" })]) }
		output "d" { value = provider::pve::addon_config([merge(local.a, { token_secret = null })]) }`).
		Try("plan").ExpectError(`both have the region "no"`).ExpectError("is empty").ExpectError("url of entry 0").ExpectError("needs both")
}

func TestAddonConfigNamesANullEntry(t *testing.T) {
	t.Parallel()
	testenv.NewWorkspace(t).Write(entry + `
		output "a" { value = provider::pve::addon_config([null]) }
		output "b" { value = provider::pve::addon_config([local.a, null]) }`).
		Try("plan").ExpectError("entry 0 is null").ExpectError("entry 1 is null")
}
