package resource

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

const (
	secret     = "join-7f3a9c1e5b"
	secretData = `"#cloud-config\nruncmd: [` + secret + `]\n"`
)

func TestNoSecretOfANodeReachesLogPlanOrState(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim := testenv.Start(t, testenv.WithSSH())
		ws := sim.Workspace(t).Using(cli)
		ws.Env["TF_LOG"], ws.Env["TF_LOG_PATH"], ws.Env["TF_VAR_join"] = "TRACE", filepath.Join(ws.Dir, "trace.log"), secret
		const data = `user_data_wo = "#cloud-config\nruncmd: [${var.join}]\n"`
		ws.Write("variable \"join\" {\ntype = string\ndescription = \"A join token.\"\nephemeral = true\n}\n" +
			single(shared, "cloud_init = { "+data+" }") + group("snippet", 1, shared, `cloud_init = { delivery = "snippet", `+data+" }"))
		expect.Lacks(t, "the plan", ws.Plan().JSON(), secret)
		ws.Apply(testenv.PlanFile)
		for _, vm := range sim.API.VMs() {
			_, user, _ := guestOf(sim, vm.Name)
			expect.Contains(t, vm.Name+"'s user data", user, secret)
			expect.Lacks(t, vm.Name+"'s config", fmt.Sprint(vm.Config), secret)
		}
		expect.Lacks(t, "the state", ws.ReadFile("terraform.tfstate"), secret)
		ws.Destroy()

		log := ws.ReadFile("trace.log")
		expect.Contains(t, "the log", log, "/clone")
		_, token, _ := strings.Cut(ws.Env["PVE_API_TOKEN"], "=")
		for _, text := range []string{secret, token, "PRIVATE KEY"} {
			expect.Lacks(t, "the log", log, text)
		}
	})
}

// snippets returns the content of the files in a snippet directory, which must all be private.
func snippets(t *testing.T, dir string) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	hidden, _ := filepath.Glob(filepath.Join(dir, ".*"))
	var all strings.Builder
	for _, file := range append(files, hidden...) {
		content, err := os.ReadFile(file)
		info, statErr := os.Stat(file)
		if err != nil || statErr != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v, %v", file, info, err, statErr)
		}
		all.Write(content)
	}
	return all.String()
}

func TestSnippetsGoThroughOpenSSHWithSudoAndABastion(t *testing.T) {
	t.Parallel()
	if !openssh.Available(t) {
		return
	}
	host, bastion := openssh.Start(t), openssh.Start(t)
	user := host.AddUser(t, openssh.Account{Sudo: true})
	storage := filepath.Join(t.TempDir(), "it's a $(storage)")
	sim := testenv.Start(t, testenv.WithHosts(1, 64), testenv.WithWorld(func(w *pvesim.World) { w.Hosts[0].Root, w.Storages[0].Path = "/", storage }))
	ws := reattach.Provider(t, sim.Workspace(t))
	config := func(knownHosts string) string {
		return fmt.Sprintf(`provider "pve" {
  ssh = {
    username = %q
    private_key = %q
    known_hosts = %q
    addresses = { pve1 = %q }
    bastion = { address = %q, username = "root", private_key = %q }
  }
}
`, user, host.Key.Private, knownHosts, host.Address, bastion.Address, bastion.Key.Private) +
			single(shared, `cloud_init = { delivery = "snippet", user_data = `+secretData+` }`)
	}
	ws.Write(config(bastion.KnownHosts)).Try("apply").ExpectError("known_hosts", "pve1")
	expect.Same(t, "the VMs after SSH failed", sim.API.VMNames())

	ws.Write(config(bastion.KnownHosts + "\n" + host.KnownHosts)).Apply().ExpectNoWarnings()
	_, booted, _ := guestOf(sim, "n-1")
	expect.Contains(t, "the guest's user data", booted, secret)
	dir := filepath.Join(storage, "snippets")
	expect.Contains(t, "the snippets", snippets(t, dir), "n-1")
	expect.Lacks(t, "the snippets", snippets(t, dir), secret)
	ws.Destroy()
	expect.Equal(t, "the snippets", snippets(t, dir), "")
}

func seeded(command string, lines ...string) string {
	return single(append(lines, shared, static, `cloud_init = { user_data = "#!/bin/sh\n`+command+`" }`)...)
}

func TestASeedThatARebuildLeftIsErasedOnTheHostThatTheVMHasLeft(t *testing.T) {
	sim, ws := start(t)
	const rolls, onPVE2 = `rollout = { rebuild = true, reboot = true }`, `hosts = ["pve2"]`
	ws.Write(seeded("first", rolls, onPVE2)).Apply()
	mend := sim.RefuseErasing()
	ws.Write(seeded("second", rolls, onPVE2)).Apply().ExpectWarning("may be left on pve2", "pvesm free local:import/pve-k8s_test_n-1.raw")
	mend()

	sim.API.Migrate(sim.API.VMNamed("n-1").ID, "pve3")
	sim.TakeDown("pve2")
	ws.Write(seeded("second", rolls, `hosts = ["pve2", "pve3"]`)).Apply().ExpectWarning("may be left on pve2", "The next apply tries again")
	expect.Same(t, "seeds", sim.SeedsOnHosts(), "pve2/pve-k8s_test_n-1.raw")

	sim.BringUp("pve2")
	for _, write := range sim.WritesDuring(func() { ws.Apply() }) {
		expect.Lacks(t, "a write", write.Path, "/status/")
	}
	expect.Same(t, "seeds", sim.SeedsOnHosts())
	ws.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestTheSeedOfAVMThatWasDeletedByHandIsNamed(t *testing.T) {
	sim, ws := start(t)
	sim.RefuseErasing()
	ws.Write(seeded("first", `hosts = ["pve2"]`)).Apply()
	sim.API.DeleteVM(sim.API.VMNamed("n-1").ID)
	ws.Plan().ExpectWarning("may be left on pve2", "Its VM is gone", "pvesm free local:import/pve-k8s_test_n-1.raw")
}
