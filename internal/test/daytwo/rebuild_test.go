package daytwo

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// expectRebuilt wants each node's last boot to be a first one, with some user data.
func (w *world) expectRebuilt(data string, names ...string) {
	w.t.Helper()
	for _, name := range names {
		boots := w.power.bootsOf(name)
		first, last := boots[0], boots[len(boots)-1]
		if last.InstallID == first.InstallID || last.UUID != first.UUID || !strings.Contains(string(last.UserData), data) {
			w.t.Errorf("%s last booted install %s of %s with %q", name, last.InstallID, last.UUID, last.UserData)
		}
	}
	w.expectInService(names...)
}

// expectNoLeftovers wants no VM but the nodes, and no volume that none of them has attached.
func (w *world) expectNoLeftovers(names ...string) {
	w.t.Helper()
	expect.Same(w.t, "the VMs", w.API.VMNames(), names...)
	var attached strings.Builder
	for _, vm := range w.API.VMs() {
		fmt.Fprint(&attached, vm.Config)
	}
	if strings.Contains(attached.String(), "unused") || strings.Contains(attached.String(), "roll=") {
		w.t.Errorf("a VM keeps traces of its rebuild: %s", attached.String())
	}
	for _, host := range []string{"pve1", "pve2", "pve3"} {
		for _, storage := range []string{"local", "local-lvm", "ceph-vm"} {
			for _, volume := range w.API.Volumes(host, storage) {
				if !strings.Contains(volume, "-900") && !strings.Contains(attached.String(), volume) {
					w.t.Errorf("%s is left on %s", volume, host)
				}
			}
		}
	}
}

func TestARebuildSwapsOnlyTheBootDisk(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		w := newWorld(t, release)
		w.API.Do(http.MethodPost, "/pools", "poolid=k8s")
		disks := func(n *spec.Node) {
			n.Storage, n.DiskMiB, n.DataDisks = "local-lvm", spec.MiB(10), map[string]spec.DataDisk{"data": {SizeMiB: spec.MiB(1)}}
		}
		config := func(settings ...setting) []spec.Node {
			return workerSpecs(3, append(settings, inPool, disks, staticAddress)...)
		}
		w.direct.Want(config(runs("one"))).Apply()
		w.API.AttachCSIVolume(w.API.VMNamed("w-1").ID, "ceph-vm")
		before := w.API.VMs()
		expectAtMost := w.watchNodes()

		// The new template is on one host's local storage, so two nodes need a donor.
		w.direct.Want(config(fromTemplate("ubuntu-cloudinit"), runs("two"), moreMemory, mayRebuild)).Plan().ExpectSuccess().
			ExpectWarning("The boot disk of w-0 will be erased").ExpectWarning("The boot disk of w-2 will be erased")
		w.direct.Apply()
		expectAtMost(1)
		w.expectRebuilt("two", "w-0", "w-1", "w-2")
		for _, was := range before {
			now := w.API.VM(was.ID)
			for _, key := range []string{"smbios1", "net0", "ipconfig0", "virtio1", "scsi1"} {
				expect.Equal(t, was.Name+"'s "+key, now.Config[key], was.Config[key])
			}
			expect.Equal(t, was.Name+"'s pool, host and disk", now.Pool+now.Host+now.Option("scsi0", "size"), "k8s"+was.Host+"10G")
		}
		w.expectNoLeftovers("w-0", "w-1", "w-2")
		w.direct.ExpectEmptyPlan().ExpectNoWarnings()

		w.API.DeleteVM(9000)
		w.direct.ExpectEmptyPlan()

		// Proxmox will not import from another host's template, even on shared storage.
		w.direct.Want(config(runs("three"), moreMemory, mayRebuild)).Apply()
		w.expectRebuilt("three", "w-0", "w-1", "w-2")
		w.expectNoLeftovers("w-0", "w-1", "w-2")
	})
}

func TestARebuildFollowsAChangeOfDelivery(t *testing.T) {
	w := start(t, testenv.WithSSH())
	login := func(name string) setting { return func(n *spec.Node) { n.CloudInit.Username = name } }
	snippet := func(n *spec.Node) {
		n.CloudInit = spec.CloudInit{Delivery: spec.BySnippet, UserData: spec.Document{Attribute: "cloud_init.user_data", Text: "#!/bin/sh\nsnippet\n"}}
	}
	w.direct.Want(workerSpecs(1, mayRebuild, login("first"))).Apply()
	for _, step := range []struct {
		cloudInit setting
		want      string
	}{
		{snippet, "snippet"},
		{runs("disk"), "disk"},
		{login("last"), "last"},
	} {
		w.direct.Want(workerSpecs(1, mayRebuild, step.cloudInit)).Apply()
		w.expectRebuilt(step.want, "w-0")
	}
	w.expectNoLeftovers("w-0")
	expect.Equal(t, "the seed disk", w.API.VMNamed("w-0").Config["virtio15"], "")
}

func TestAKilledRebuildIsFinishedByTheNextApply(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]pvesim.Fault{
		"donor": {Path: "migrate$"}, "shutdown": {Path: "shutdown$"}, "swap": {Method: "POST", Path: "config$"}, "start": {Path: "status/start$"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			const away = `hosts = ["pve2"]`
			w.ws.Write(workers(2, away, `disk_gib = 8`, userData("one"))).Apply()
			expectAtMost := w.watchNodes()
			reached, release := make(chan struct{}), make(chan struct{})
			at.Times, at.HoldTask, at.Before = 1, release, func() { close(reached) }
			w.Inject(at)
			running := w.ws.Write(workers(2, away, `disk_gib = 8`, `template = "ubuntu-cloudinit"`, userData("two"), rebuild)).Start("apply")
			<-reached
			running.Kill()
			running.Wait()
			close(release)
			if name != "start" { // One case waits for the Lease to lapse.
				w.dropLease()
			}

			w.ws.Apply()
			expectAtMost(1)
			w.expectRebuilt("two", "w-0", "w-1")
			w.expectNoLeftovers("w-0", "w-1")
			for _, vm := range w.API.VMs() {
				expect.Equal(t, vm.Name+"'s disk", vm.Option("scsi0", "size"), "8G")
			}
			w.ws.ExpectEmptyPlan()
		})
	}
}

func TestRevertingAFailedRebuildRebuildsOnlyTheBrokenNode(t *testing.T) {
	w := start(t)
	names := []string{"w-0", "w-1", "w-2"}
	w.direct.Want(workerSpecs(3, runs("good"), mayRebuild)).Apply()
	for _, name := range names {
		w.SetGuestBehaviour(name, pvesim.GuestBehaviour{NeverBoots: true})
	}
	w.direct.Want(workerSpecs(3, runs("bad"), mayRebuild)).ExpectTimeout("did not come back from its rebuild")
	broken := slices.DeleteFunc(slices.Clone(names), w.k.Ready)
	for _, name := range names {
		w.SetGuestBehaviour(name, pvesim.GuestBehaviour{})
	}
	w.direct.Want(workerSpecs(3, runs("good"), mayRebuild)).Apply()
	expect.Equal(t, "the number of broken nodes", len(broken), 1)
	w.expectRebuilt("good", broken...)
	w.expectBoots(1, slices.DeleteFunc(names, func(name string) bool { return name == broken[0] })...)
	w.direct.ExpectEmptyPlan()
}

func TestMovesAreRefusedUnlessTheNodeMayBeReplaced(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		w := newWorld(t)
		const untagged, tagged = `networks = [{ bridge = "vmbr0" }]`, `networks = [{ bridge = "vmbr0", vlan = 7 }]`
		w.ws.Using(cli).Write(workers(3, untagged)).Apply()
		elsewhere := where([]string{"pve1", "pve2"}, func(host string) bool { return host != w.API.VMNamed("w-2").Host })[0]
		refused := w.ws.Write(workers(3, `networks = [for _ in range(count.index == 0 ? 2 : 1) : { bridge = "vmbr0" }]`,
			`storage = count.index == 1 ? "local-lvm" : null`, `hosts = count.index == 2 ? ["`+elsewhere+`"] : null`)).Try("plan")
		for _, attribute := range []string{"networks", "storage", "hosts"} {
			refused.ExpectError("cannot change", "Undo the edit to "+attribute, "rollout.replace")
		}

		expectAtMost := w.watchNodes()
		// A node that is merely added is nobody's successor.
		w.ws.Write(nodes("added", 1, tagged) + workers(3, tagged, `rollout = { replace = true }`)).Plan().
			ExpectActions(map[string]string{"pve_k8s_node_vm.added[0]": "create", "pve_k8s_node_vm.w[0]": "replace", "pve_k8s_node_vm.w[1]": "replace", "pve_k8s_node_vm.w[2]": "replace"}).
			ExpectWarning("Node w-1 will be drained and deleted")
		w.ws.Apply(testenv.PlanFile)
		expectAtMost(1)
		for _, vm := range w.API.VMs() {
			expect.Equal(t, vm.Name+"'s VLAN", vm.Option("net0", "tag"), "7")
			expect.Equal(t, vm.Name+"'s Node", w.k.Node(vm.Name).Status.NodeInfo.SystemUUID, vm.Option("smbios1", "uuid"))
		}
		w.expectBoots(2, "w-0", "w-1", "w-2")
	})
}

func TestReplacingMoreNodesThanSlotsStopsSafelyAndGoesOn(t *testing.T) {
	w := start(t)
	w.ws.Write(workers(12)).Apply()
	expectAtMost := w.watchNodes()
	w.ws.Write(workers(12, `storage = "local-lvm"`, `rollout = { replace = true }`))
	if first := w.ws.Try("apply"); first.ExitCode != 0 {
		first.ExpectError("waits for the replacement of", "Apply again")
		w.ws.Apply()
	}
	expectAtMost(1)
	w.expectBoots(2, w.API.VMNames()...)
	w.ws.ExpectEmptyPlan()
}

// Terraform creates what the nodes depend on only after it has destroyed them all.
func TestAReplacementThatTerraformHoldsBackTakesNoSecondNode(t *testing.T) {
	w := start(t)
	w.ws.Write(workers(2)).Apply()
	expectAtMost := w.watchNodes()
	w.ws.Write(`resource "pve_pool" "p" { name = "k8s" }` + "\n" + workers(2, `storage = "local-lvm"`, `pool = pve_pool.p.name`, `rollout = { replace = true }`))
	for range 2 {
		w.ws.Try("apply").ExpectError("waits for the replacement of", "-target")
	}
	w.ws.Apply("-target=pve_pool.p")
	w.ws.Apply()
	expectAtMost(1)
	w.expectBoots(2, "w-0", "w-1")
	w.ws.ExpectEmptyPlan()
}

// OpenTofu drops a resource's private state when the provider dies in the middle of a call.
func TestLosingThePrivateStateRebuildsNothing(t *testing.T) {
	w := start(t)
	config := func(data string) string {
		return workers(1, rebuild, userData(data)) + nodes("secret", 1, rebuild, `cloud_init = { user_data_wo = "#!/bin/sh\n`+data+`" }`) + controlPlanes(1)
	}
	lose := func() {
		w.ws.WriteFile("terraform.tfstate", regexp.MustCompile(`"private": ?"[^"]*"`).ReplaceAllString(w.ws.ReadFile("terraform.tfstate"), `"private": ""`))
	}
	w.ws.Write(config("one")).Apply()
	lose()
	w.ws.ExpectEmptyPlan("-refresh=false")
	w.ws.Write(strings.Replace(config("one"), "[one]", "[two]", 1)).Apply()
	w.expectRebuilt("two", "w-0")
	lose()
	w.ws.ExpectEmptyPlan().ExpectWarning("Edits of the write-only data of secret-0 cannot be seen")
	w.expectBoots(1, "secret-0")
	w.ws.Try("apply", "-replace=pve_k8s_node_vm.cp[0]").ExpectError("only etcd member")
}
