// Package testenv tests the provider as its users meet it: a real CLI runs the real provider
// binary against the simulator, and the test then asks Proxmox and Kubernetes what they hold.
//
//	func TestScaleDownRemovesTheNode(t *testing.T) {
//		t.Parallel()
//		k := kubeenv.Start(t)
//		sim := testenv.Start(t, testenv.WithKubernetes(k), testenv.WithSSH())
//		ws := sim.Workspace(t)
//		ws.Writef(`resource "pve_k8s_node_vm" "w" { count = %d … }`, 2)
//		ws.Apply()
//		ws.ExpectEmptyPlan()
//		k.AwaitReady("w-0", "w-1")
//		vm := sim.API.VMNamed("w-1") // vm.Host, vm.Status, vm.Config["memory"]
//		ws.Try("destroy", "-target=pve_k8s_node_vm.w[1]").ExpectError("disruption budget")
//	}
//
// Helpers fail the test themselves, so call them from the test's goroutine; API.Try and
// API.TryTask return errors and may be called from anywhere. All is safe under t.Parallel. Child
// processes get an environment made from nothing, so no ambient setting can point them at a
// real cluster.
//
// A Workspace runs tofu; EachCLI, UnderEachCLI and Using bring in terraform. The provider is the
// binary that TESTENV_PROVIDER names, else it is built from this tree.
//
// Subpackages: kubeenv lends a real Kubernetes, openssh runs sshd, need finds programs,
// expect compares values, reserved lends ports that refuse connections, and await polls for a condition.
package testenv
