package cephclient_test

import (
	"slices"
	"testing"

	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func tokenFor(name string, jobs ...permission.Job) []testenv.Option {
	var privileges []string
	for _, job := range jobs {
		privileges = append(privileges, job.Privileges...)
	}
	return []testenv.Option{
		testenv.WithWorld(func(w *pvesim.World) {
			if w.Roles == nil {
				w.Roles = map[string][]string{}
			}
			w.Roles[name] = privileges
		}),
		testenv.WithToken(name, testenv.Grant{Path: jobs[0].Path, Role: name}),
	}
}

func TestDocumentedPrivilegesSufficeAndEachIsNamedWhenMissing(t *testing.T) {
	sim := start(t, slices.Concat(
		tokenFor("both", permission.ReadCeph, permission.ChangeCephPool), tokenFor("reader", permission.ReadCeph), tokenFor("blind", permission.ChangeCephPool),
	)...)
	ws := sim.Workspace(t).Write(client("k8s", `name = "k8s", delete_on_destroy = true`))
	as := func(name string) *testenv.Workspace {
		ws.Env["PVE_API_TOKEN"] = sim.TokenOf(name)
		return ws
	}
	as("reader").Try("plan").ExpectError("Sys.Modify on /", "pveum")
	as("blind").Try("plan").ExpectError("Sys.Audit on /", "pveum")
	as("both").Apply()

	ceph(t, sim, "auth", "caps", "client.k8s", "mon", "allow r")
	expect.Equal(t, "the action", as("reader").Apply().Actions[address], "update")
	as("reader").Try("plan", "-destroy").ExpectError("Sys.Modify on /")
	as("blind").Try("plan").ExpectError("Sys.Audit on /", "pveum")
	as("both").Destroy()
	expect.Equal(t, "the pool", settings(sim, "k8s"), "")
}
