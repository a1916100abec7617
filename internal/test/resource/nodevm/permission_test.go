package nodevm_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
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
func expectEachNeeded(sim *testenv.Sim, ws *testenv.Workspace, all, needed grants, planArgs ...string) {
	for _, path := range slices.Sorted(maps.Keys(needed)) {
		for _, privilege := range needed[path] {
			setRole(sim, path, slices.DeleteFunc(slices.Clone(all[path]), func(p string) bool { return p == privilege }))
			ws.Try("plan", planArgs...).ExpectError(privilege+" on "+path, "pveum acl modify "+path)
		}
		setRole(sim, path, all[path])
	}
}

func demanding(lines ...string) string {
	return single(append(lines, `template = 9000`, `pool = "k8s"`, `hosts = ["pve2"]`, `networks = [{ bridge = "vmbr0", vlan = 7 }]`)...)
}

func TestAPoolScopedTokenWithExactlyTheDocumentedPrivilegesRunsANode(t *testing.T) {
	const pool = "/pool/k8s"
	create := grants{}.
		add(pool, permission.ReadVM, permission.CreateVM, permission.PowerVM, permission.SetCPU, permission.SetNICs,
			permission.SwapSeedDrive, permission.MigrateVM, permission.AskAgent).
		add("/vms/9000", permission.CloneTemplate).add("/storage/local-lvm", permission.AllocateDisks).
		add("/storage/local", permission.UploadSeed).add("/sdn/zones/localnetwork/vmbr0", permission.UseBridge)
	sim, ws := start(t, create.option())
	ws.Env["PVE_API_TOKEN"] = sim.Token(testenv.BareToken)
	const first, second = `cloud_init = { user_data = "#!/bin/sh\n1" }`, `cloud_init = { user_data = "#!/bin/sh\n2" }`
	const dns = `dns = { servers = ["192.0.2.1"] }`
	ws.Write(demanding(first, dns, `storage = "local-lvm"`)).Try("plan").ExpectError("Sys.Audit on /", "region")
	ws.Env["PVE_REGION"] = "lab"
	expectEachNeeded(sim, ws, create, create)
	ws.Apply()
	expect.Equal(t, "knowing the address", ws.Resource(one).Get("ipv4_address").IsNull(), false)

	ws.Write(demanding(first, dns, `memory_mib = 4096`, `disk_gib = 8`, `cores = 1`, `rollout = { reboot = true }`))
	expectEachNeeded(sim, ws, create, grants{}.add(pool, permission.MarkVM, permission.SetMemory, permission.SetCPU, permission.SetDisks, permission.PowerVM))
	ws.Apply()

	ws.Write(demanding(second, dns, `rollout = { rebuild = true }`)).Try("plan").ExpectError("VM.Clone on " + pool)
	setRole(sim, pool, create.add(pool, permission.CopyDonor)[pool])
	ws.Apply()
	_, user, _ := guestOf(sim, "n-1")
	expect.Contains(t, "the user data", user, "2")

	expectEachNeeded(sim, ws, create, grants{}.add(pool, permission.DestroyVM, permission.PowerVM), "-destroy")
	ws.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}

func TestOneErrorsCommandsGrantAllThatIsMissing(t *testing.T) {
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release, testenv.WithBareToken(), testenv.WithWorld(func(w *pvesim.World) {
			for _, subject := range []string{"tf@pve", "tf@pve!ci"} {
				w.ACL = append(w.ACL, pvesim.ACLEntry{Path: "/vms/9000", Subject: subject, Role: "PVETemplateUser"})
			}
		}))
		ws := sim.Workspace(t)
		ws.Env["PVE_API_TOKEN"] = sim.Token(testenv.BareToken)
		runCommands := func(result *testenv.Result) {
			text := fmt.Sprint(result.Errors)
			expect.Equal(t, "the number of errors with commands", strings.Count(text, "To grant that"), 1)
			sim.RunPrintedGrants(result)
		}
		ws.Write("resource \"pve_pool\" \"p\" { name = \"k8s\" }\n" + group("w", 3, local, `pool = pve_pool.p.name`, `cloud_init = { user_data = "#!/bin/sh\n" }`))
		// Terraform does not plan the nodes while their pool has an error.
		runCommands(ws.Try("plan").ExpectError("Pool.Allocate on /pool/k8s", "Pool.Audit on /pool/k8s"))
		runCommands(ws.Try("plan").ExpectError("VM.Migrate on /pool/k8s", "Datastore.AllocateTemplate on /storage/local", "SDN.Use"))
		ws.Apply()
		expect.Same(t, "the hosts", hostsOf(sim, "w-"), "pve1", "pve2", "pve3")
		ws.ExpectEmptyPlan()
		ws.Destroy()
	})
}

func TestAReadOnlyTokenPlansAndTheCheckCostsOneRequest(t *testing.T) {
	sim, ws := start(t, testenv.WithToken("reader", testenv.Grant{Path: "/", Role: "PVEAuditor"}))
	config := func(count int, lines ...string) string {
		return "resource \"pve_pool\" \"p\" { name = \"k8s\" }\n" + group("w", count, append(lines, shared, `pool = pve_pool.p.name`, `tags = ["A"]`)...)
	}
	checks := func(action func()) int {
		return strings.Count(fmt.Sprint(sim.RequestsDuring(action)), "/access/permissions")
	}
	expect.Equal(t, "the requests of the check", checks(func() { ws.Write(config(8)).Plan() }), 1)
	ws.Apply(testenv.PlanFile)

	ws.Env["PVE_API_TOKEN"] = sim.TokenOf("reader")
	expect.Equal(t, "the requests of the check", checks(func() { ws.ExpectEmptyPlan().ExpectNoWarnings() }), 0)
	ws.Write(config(9, `memory_mib = 4096`)).Try("plan").ExpectError("VM.Config.Memory", `permission_check = "warning"`)
	ws.Env["PVE_PERMISSION_CHECK"] = "warning"
	ws.Plan().ExpectWarning("may not create w-8", "VM.Allocate")
}
