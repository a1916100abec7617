package functions_test

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

// Running nodes hold these addresses. The last name's first hash is a reserved address.
func TestAnchorAddressesAreThoseOfEarlierReleases(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		ws := testenv.NewWorkspace(t).Using(cli).Write(`output "a" { value = [
			provider::pve::anchor_address("169.254.32.0/20", "prod", "prod-cp-1"), provider::pve::anchor_address("169.254.32.0/20", "dev", "prod-cp-1"),
			provider::pve::anchor_address("169.254.32.0/20", "prod", "prod-w-1"), provider::pve::anchor_address("169.254.0.0/16", "prod", "w-177")] }`)
		ws.Apply()
		if got := ws.Output("a").String(); got != `["169.254.35.255/32","169.254.45.89/32","169.254.41.49/32","169.254.244.10/32"]` {
			t.Fatal(got)
		}
		ws.Write(`
			output "a" { value = provider::pve::anchor_address("10.0.0.0/20", "prod", "a") }
			output "b" { value = provider::pve::anchor_address("169.254.255.0/24", "prod", "a") }
			output "c" { value = provider::pve::anchor_address("169.254.32.0/20", "prod", "") }`).
			Try("plan").ExpectError(`"cidr"`, "within 169.254.0.0/16").ExpectError(`"cidr"`, "is reserved").ExpectError("needs both")
	})
}
