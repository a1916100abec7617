package functions_test

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

func TestNodeAddressCountsInBlocksAndSaysWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		ws := testenv.NewWorkspace(t).Using(cli).Write(`output "a" { value = [
			provider::pve::node_address("192.0.2.0/24", 0, 0), provider::pve::node_address("192.0.2.0/24", 1, 49), provider::pve::node_address("10.0.0.0/23", 5, 0)] }`)
		ws.Apply()
		if got := ws.Output("a").String(); got != `["192.0.2.11","192.0.2.110","10.0.1.5"]` {
			t.Fatal(got)
		}
		ws.Write(`
			output "a" { value = provider::pve::node_address("192.0.2.0/24", 4, 44) }
			output "b" { value = provider::pve::node_address("192.0.2.7/24", 0, 0) }
			output "c" { value = provider::pve::node_address("2001:db8::/64", 0, 0) }`).
			Try("plan").ExpectError("ends at index 43 of block 4").ExpectError(`"cidr"`, "write 192.0.2.0/24").ExpectError(`"cidr"`, "not an IPv4 network")
	})
}
