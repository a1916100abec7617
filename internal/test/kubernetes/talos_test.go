package kubernetes

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

func (c *talosCluster) bootIDs() map[string]string {
	ids := map[string]string{}
	for _, vm := range c.sim.API.VMs() {
		guest, _ := c.sim.Guest(vm.ID)
		ids[guest.Hostname] = guest.BootID
	}
	return ids
}

func TestTheExampleComesUpMovesItsVIPInTurnAndRetiresAWorker(t *testing.T) {
	t.Parallel()
	talosctl, ok := need.System(t, "talosctl")
	if !ok {
		return
	}
	c := startTalos(t, talosctl)

	c.Env["PVE_API_TOKEN"] = c.sim.Token(testenv.BareToken)
	c.ApplyPastingGrants(c.sim)
	c.expectSteps([]string{
		"bootstrap 10.20.0.11", "apply 10.20.0.11", "ready prod-cp-1", "apply 10.20.0.12", "ready prod-cp-2", "apply 10.20.0.13", "ready prod-cp-3",
	}, "apply 10.20.0.61", "apply 10.20.0.62")
	guest, _ := c.sim.Guest(c.sim.API.VMNamed("prod-cp-2").ID)
	expect.Contains(t, "the user data", string(guest.UserData), "type: controlplane", "hostname: prod-cp-2", "address: 10.20.0.12/24", "name: 10.20.0.10", "externalCloudProvider")
	if strings.Contains(string(guest.NetworkConfig), "10.20.0.") {
		t.Errorf("a patch could not take back this network-config:\n%s", guest.NetworkConfig)
	}
	c.WriteFile("delivered.yaml", string(guest.UserData))
	if out, err := exec.CommandContext(t.Context(), talosctl, "validate", "--mode", "cloud", "--strict", "--config", c.Dir+"/delivered.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	expect.Contains(t, "the running configuration", c.read("10.20.0.12.yaml"), "providerID: "+c.Resource(`module.cluster.pve_k8s_node_vm.control_plane["prod-cp-2"]`).Get("provider_id").String())
	expect.Contains(t, "the kubeconfig", c.Output("kubeconfig").String(), c.k.Config.Host)
	c.ExpectEmptyPlan()
	booted := c.bootIDs()

	c.edit("{ general = {", "{ web = {")
	c.Try("plan").ExpectError("The address 10.20.0.61 is still in use")
	c.Try("apply", `-target=module.cluster.pve_k8s_node_vm.worker["prod-web-1"]`).ExpectError("The address 10.20.0.61 is still in use", "prod-general-1 (VM")
	c.edit("{ web = {", "{ general = {")

	// The second control plane does not come back, so the third and the workers are spared.
	c.edit(`"10.20.0.10"`, `"10.20.0.9"`, `["10.20.0.1"]`, `["10.20.0.53"]`+"\nntp = [\"ntp.example.com\"]", "address_block = 1", "address_block = 2")
	c.down.Store("prod-cp-2")
	// The first gate gets all the time that it needs, and only the second a timeout that expires.
	patient := c.Start("apply")
	await.For(t, "the second control plane's gate", c.askedWhileDown.Load)
	patient.Interrupt()
	patient.Wait()
	c.Try("apply", "-var=patience=1").ExpectError("prod-cp-2", "not steadily ready")
	c.expectSteps([]string{"apply 10.20.0.11", "ready prod-cp-1", "apply 10.20.0.12"})

	c.down.Store("")
	c.Apply()
	c.expectSteps([]string{"ready prod-cp-2", "apply 10.20.0.13", "ready prod-cp-3"}, "apply 10.20.0.111", "apply 10.20.0.112")
	expect.Contains(t, "a control plane", c.read("10.20.0.13.yaml"), "name: 10.20.0.9", "endpoint: https://10.20.0.9:6443", "10.20.0.53", "ntp.example.com", "issuer: https://kubernetes.default.svc")
	expect.Contains(t, "a worker", c.read("10.20.0.111.yaml"), "address: 10.20.0.111/24", "endpoint: https://10.20.0.9:6443")
	expect.Contains(t, "a cleanup's kubeconfig", c.Resource(`module.cluster.pve_kubernetes_node_cleanup.worker["prod-general-1"]`).Get("kubernetes.kubeconfig").String(), "https://10.20.0.9:6443")
	if now := c.bootIDs(); !maps.Equal(now, booted) {
		t.Errorf("the boots were %v, and are %v", booted, now)
	}
	for address, instance := range c.State() {
		if strings.Contains(address, "pve_k8s_node_vm") && instance.Get("outdated").Bool() {
			t.Errorf("%s is outdated", address)
		}
	}

	c.edit("count = 2", "count = 1")
	c.Apply()
	if want := []string{"prod-cp-1", "prod-cp-2", "prod-cp-3", "prod-general-1"}; !slices.Equal(c.k.NodeNames(), want) || !slices.Equal(c.sim.API.VMNames(), want) {
		t.Errorf("the Nodes are %v, and the VMs %v", c.k.NodeNames(), c.sim.API.VMNames())
	}

	c.edit("count = 3", "count = 3, coers = 4")
	c.Try("plan").ExpectError("control_plane.coers")
	c.Destroy()
	if left := c.sim.API.VMNames(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestWithoutFlannelTheApplyGivesTheKubeconfig(t *testing.T) {
	t.Parallel()
	talosctl, ok := need.System(t, "talosctl")
	if !ok {
		return
	}
	c := startTalos(t, talosctl)
	c.edit("count = 3", "count = 1", "count = 2", "count = 0")
	c.WriteFile("second_override.tf", `
module "talos" {
  control_plane_patches = ["cluster: {network: {cni: {name: none}}}"]
  reach                 = { `+c.apiServer("prod-cp-1")+` }
}`)
	c.ApplyPastingGrants(c.sim)
	expect.Contains(t, "the kubeconfig", c.Output("kubeconfig").String(), c.k.Config.Host)
	expect.Same(t, "the Nodes", c.k.NodeNames(), "prod-cp-1")
	expect.Equal(t, "the Node is Ready", c.k.Ready("prod-cp-1"), false)
}
