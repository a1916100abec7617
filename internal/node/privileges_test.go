package node_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// grants are privileges by path, each path with a role of its own.
type grants map[string][]string

// add takes the privileges from the guide's jobs, in the spelling of release 9.
func (g grants) add(path string, jobs ...permission.Job) grants {
	for _, job := range jobs {
		for _, privilege := range job.Privileges {
			first, _, _ := strings.Cut(privilege, "|")
			g[path] = slices.Compact(slices.Sorted(slices.Values(append(g[path], first))))
		}
	}
	return g
}

func roleOf(path string) string { return "On" + strings.ReplaceAll(path, "/", "-") }

func (g grants) option() testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		w.Pools = []pvesim.Pool{{ID: "k8s"}}
		w.Users = append(w.Users, pvesim.User{ID: "tf@pve", Tokens: []pvesim.Token{{Name: "ci"}}})
		w.Roles = map[string][]string{}
		for path, privileges := range g {
			w.Roles[roleOf(path)] = privileges
			w.ACL = append(w.ACL, pvesim.ACLEntry{Path: path, Subject: "tf@pve", Role: roleOf(path)})
		}
	})
}

func setRole(sim *testenv.Sim, path string, privileges []string) {
	sim.API.Do("PUT", "/access/roles/"+roleOf(path), "privs="+strings.Join(privileges, ","))
}

// expectEachNeeded takes the privileges away one at a time, and wants the plan to name each.
func expectEachNeeded(sim *testenv.Sim, s *nodes.State, all, needed grants, desired ...spec.Node) {
	for _, path := range slices.Sorted(maps.Keys(needed)) {
		for _, privilege := range needed[path] {
			setRole(sim, path, slices.DeleteFunc(slices.Clone(all[path]), func(p string) bool { return p == privilege }))
			s.Plan(desired...).ExpectError(privilege+" on "+path, "pveum acl modify "+path)
		}
		setRole(sim, path, all[path])
	}
}

func TestEachDocumentedPrivilegeIsNeededAndTogetherTheyRunANode(t *testing.T) {
	const pool = "/pool/k8s"
	create := grants{}.
		add(pool, permission.ReadVM, permission.CreateVM, permission.PowerVM, permission.SetCPU, permission.SetNICs,
			permission.SwapSeedDrive, permission.MigrateVM, permission.AskAgent).
		add("/vms/9000", permission.CloneTemplate).add("/storage/local-lvm", permission.AllocateDisks).
		add("/storage/local", permission.UploadSeed).add("/sdn/zones/localnetwork/vmbr0", permission.UseBridge)
	sim, s := start(t, create.option())
	s.Token = sim.Token(testenv.BareToken)
	demanding := single(from("9000"), inPool("k8s"), on("pve2"), nics(spec.Network{Bridge: "vmbr0", VLAN: 7}), resolver, userData("#!/bin/sh\n1"))
	expectEachNeeded(sim, s, create, create, with(demanding, storage("local-lvm")))
	s.Apply(with(demanding, storage("local-lvm")))
	expect.Equal(t, "knowing the address", s.Node("n-1").IPv4 != "", true)

	resized := with(demanding, memoryMiB(4096), diskGiB(8), reboots, func(n *spec.Node) { n.Cores = 1 })
	expectEachNeeded(sim, s, create, grants{}.add(pool, permission.MarkVM, permission.SetMemory, permission.SetCPU, permission.SetDisks, permission.PowerVM), resized)
	s.Apply(resized)

	rebuilt := with(demanding, userData("#!/bin/sh\n2"), rebuilds)
	s.Plan(rebuilt).ExpectError("VM.Clone on " + pool)
	setRole(sim, pool, create.add(pool, permission.CopyDonor)[pool])
	s.Apply(rebuilt)
	_, user, _ := guestOf(sim, "n-1")
	expect.Contains(t, "the user data", user, "2")

	expectEachNeeded(sim, s, create, grants{}.add(pool, permission.DestroyVM, permission.PowerVM))
	s.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}

func TestACustomCPUModelNeedsItsPrivilegeAtPlan(t *testing.T) {
	t.Parallel()
	for release, needed := range map[int]grants{
		8: grants{}.add("/nodes", permission.SeeCPUModels),
		9: grants{}.add("/mapping/cpu/fleet", permission.UseCPUModel),
	} {
		t.Run(fmt.Sprint("pve", release), func(t *testing.T) {
			all := grants{}.
				add("/vms", permission.CloneTemplate, permission.CreateVM, permission.PowerVM, permission.SetCPU, permission.SetNICs, permission.MigrateVM).
				add("/storage", permission.AllocateDisks).add("/sdn/zones/localnetwork", permission.UseBridge)
			maps.Copy(all, needed)
			sim, s := start(t, testenv.WithRelease(release), all.option())
			s.Token = sim.Token(testenv.BareToken)
			n := single(noWait, func(n *spec.Node) { n.CPUType = "custom-fleet" })
			expectEachNeeded(sim, s, all, needed, n)
			s.Apply(n)
			vm := sim.API.VMNamed("n-1")
			expect.Equal(t, "the CPU", vm.Config["cpu"], "custom-fleet")

			// Proxmox asks for the same.
			for path, privileges := range needed {
				setRole(sim, path, []string{"Pool.Audit"})
				err := sim.API.As(s.Token).Try(nil, "PUT", vm.Path()+"/config", "cpu=custom-other")
				expect.Contains(t, "the refusal", fmt.Sprint(err), "Permission check failed", privileges[0])
			}
		})
	}
}
