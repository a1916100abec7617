package resource

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// withJobsOn adds BareToken's user, with the privileges of the guide's jobs on each path, in the spelling of release 9.
func withJobsOn(jobs map[string][]permission.Job) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		w.Pools, w.Roles = []pvesim.Pool{{ID: "k8s"}}, map[string][]string{}
		w.Users = append(w.Users, pvesim.User{ID: "tf@pve", Tokens: []pvesim.Token{{Name: "ci"}}})
		for path := range jobs {
			role := "On" + strings.ReplaceAll(path, "/", "-")
			for _, job := range jobs[path] {
				for _, privilege := range job.Privileges {
					first, _, _ := strings.Cut(privilege, "|")
					w.Roles[role] = append(w.Roles[role], first)
				}
			}
			w.ACL = append(w.ACL, pvesim.ACLEntry{Path: path, Subject: "tf@pve", Role: role})
		}
	})
}

func TestAPoolScopedTokenWithExactlyTheDocumentedPrivilegesRunsANode(t *testing.T) {
	sim, ws := start(t, withJobsOn(map[string][]permission.Job{
		"/pool/k8s": {
			permission.ReadVM, permission.CreateVM, permission.PowerVM, permission.SetCPU, permission.SetNICs,
			permission.SwapSeedDrive, permission.MigrateVM, permission.AskAgent,
		},
		"/vms/9000": {permission.CloneTemplate}, "/storage/local-lvm": {permission.AllocateDisks},
		"/storage/local": {permission.UploadSeed}, "/sdn/zones/localnetwork/vmbr0": {permission.UseBridge},
	}))
	ws.Env["PVE_API_TOKEN"] = sim.Token(testenv.BareToken)
	demanding := func(script string, lines ...string) *testenv.Workspace {
		return ws.Write(single(append(lines, `template = 9000`, `pool = "k8s"`, `hosts = ["pve2"]`, `networks = [{ bridge = "vmbr0", vlan = 7 }]`, resolver,
			`cloud_init = { user_data = "#!/bin/sh\n`+script+`" }`)...))
	}
	demanding("1", `storage = "local-lvm"`).Try("plan").ExpectError("Sys.Audit on /", "region")
	ws.Env["PVE_REGION"] = "lab"
	ws.Apply()
	expect.Equal(t, "knowing the address", ws.Resource(one).Get("ipv4_address").IsNull(), false)
	demanding("1", `memory_mib = 4096`, `disk_gib = 8`, `cores = 1`, `rollout = { reboot = true }`).Apply()

	sim.API.Do("PUT", "/access/roles/On-pool-k8s", "append=1", "privs="+strings.Join(permission.CopyDonor.Privileges, ","))
	demanding("2", `rollout = { rebuild = true }`).Apply()
	_, user, _ := guestOf(sim, "n-1")
	expect.Contains(t, "the user data", user, "2")
	ws.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}

func TestOneErrorsCommandsGrantAllThatIsMissing(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release, testenv.WithBareToken(), testenv.WithWorld(func(w *pvesim.World) {
			for _, subject := range []string{"tf@pve", "tf@pve!ci"} {
				w.ACL = append(w.ACL, pvesim.ACLEntry{Path: "/vms/9000", Subject: subject, Role: "PVETemplateUser"})
			}
		}))
		ws := reattach.Provider(t, sim.Workspace(t))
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
	sim, ws := start(t, withAuditor)
	config := func(count int, lines ...string) string {
		return "resource \"pve_pool\" \"p\" { name = \"k8s\" }\n" + group("w", count, append(lines, shared, `pool = pve_pool.p.name`, `tags = ["A"]`)...)
	}
	checks := func(action func()) int {
		return strings.Count(fmt.Sprint(sim.RequestsDuring(action)), "/access/permissions")
	}
	expect.Equal(t, "the requests of the check", checks(func() { ws.Write(config(8)).Plan() }), 1)
	ws.Apply(testenv.PlanFile)

	ws.Env["PVE_API_TOKEN"] = sim.TokenOf("auditor")
	expect.Equal(t, "the requests of the check", checks(func() { ws.ExpectEmptyPlan().ExpectNoWarnings() }), 0)
	ws.Try("plan", "-destroy").ExpectError("may not destroy w-", "VM.Allocate")
	ws.Write(config(9, `memory_mib = 4096`)).Try("plan").ExpectError("VM.Config.Memory", `permission_check = "warning"`)
	ws.Env["PVE_PERMISSION_CHECK"] = "warning"
	ws.Plan().ExpectWarning("may not create w-8", "VM.Allocate")
}
