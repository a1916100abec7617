package nodevm_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

const (
	secret   = "join-7f3a9c1e5b"
	userData = `"#cloud-config\nruncmd: [` + secret + `]\n"`
)

func guestOf(sim *testenv.Sim, name string) (meta, user, vendor string) {
	guest, _ := sim.Guest(sim.API.VMNamed(name).ID)
	return string(guest.MetaData), string(guest.UserData), string(guest.VendorData)
}

func TestUserDataArrivesCleanInEveryForm(t *testing.T) {
	sim, ws := start(t)
	const config, talos = "#cloud-config\nruncmd: [a]\n", "version: v1alpha1\nmachine:\n  type: worker\n"
	const multipart = "Content-Type: multipart/mixed; boundary=x\nMIME-Version: 1.0\n\n--x\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n--x--\n"
	forms := map[string]struct{ expression, want string }{
		"windows": {`"\ufeff#cloud-config\r\nruncmd: [a]\r\n"`, config},
		"gzip":    {fmt.Sprintf("base64gzip(%q)", config), config},
		"script":  {`"#!/bin/sh\r\necho grüezi\r\n"`, "#!/bin/sh\necho grüezi\n"},
		"mime":    {fmt.Sprintf("%q", multipart), multipart},
		"talos":   {fmt.Sprintf("%q", talos), talos},
	}
	var hcl strings.Builder
	for label, form := range forms {
		hcl.WriteString(group(label, 1, local, "cloud_init = { user_data = "+form.expression+" }"))
	}
	ws.Write(hcl.String()).Apply().ExpectNoWarnings()
	for label, form := range forms {
		vm := sim.API.VMNamed(label + "-0")
		meta, user, _ := guestOf(sim, vm.Name)
		expect.Equal(t, label+"'s user data", user, form.want)
		expect.Contains(t, label+"'s meta-data", meta, vm.Name, fmt.Sprint("proxmox://pve-dc1/", vm.ID), vm.Host, vm.Option("smbios1", "uuid"))
		expect.Equal(t, label+"'s second cidata drive", vm.Config["ide2"], "")
		expect.Same(t, "uploads", sim.API.Volumes(vm.Host, "local"))
	}
	ws.ExpectEmptyPlan()
}

func TestKeysAndUserTakeEffectWithAndWithoutUserData(t *testing.T) {
	sim, ws := start(t)
	const key = publicKey + " cardno:0001 ops+ci@example.test"
	login := fmt.Sprintf("username = \"ops\"\nssh_keys = [<<-EOT\n\n    %s\r\n\n  EOT\n]\n", key)
	ws.Write(single(shared, "cloud_init = {\n"+login+"}") + group("custom", 1, shared, "cloud_init = {\n"+login+"user_data = "+userData+"\n}")).Apply()
	vm := sim.API.VMNamed("n-1")
	keys, _ := url.PathUnescape(vm.Config["sshkeys"])
	expect.Equal(t, "the login", vm.Config["ciuser"]+" "+strings.TrimSpace(keys), "ops "+key)
	meta, user, vendor := guestOf(sim, "custom-0")
	expect.Contains(t, "the custom node's data", meta+user+vendor, key, "ops", secret)
	ws.ExpectEmptyPlan()
}

func TestNoSecretReachesLogPlanOrState(t *testing.T) {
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

func snippetsOn(t *testing.T, sim *testenv.Sim, host string) string {
	t.Helper()
	return snippets(t, filepath.Join(sim.HostRoot(host), "var/lib/vz/snippets"))
}

func TestSnippetSecretsStayOnOneHostUntilTheGuestHasBooted(t *testing.T) {
	sim, ws := start(t, testenv.WithSSH(), withGuest(200, "pve2", 1))
	config := func(hosts string) string {
		return single(shared, static, noWait, `vm_id = 120`, "hosts = "+hosts, `cloud_init = { delivery = "snippet", user_data = `+userData+` }`)
	}
	ws.Write(config(`["pve1", "pve2"]`)).Apply().ExpectWarning("The user data of n-1 stays on pve1")
	firstMeta, user, _ := guestOf(sim, "n-1")
	expect.Contains(t, "the guest's user data", user, secret)
	expect.Contains(t, "pve1's snippets", snippetsOn(t, sim, "pve1"), secret)
	expect.Contains(t, "pve2's snippets", snippetsOn(t, sim, "pve2"), "n-1")
	expect.Lacks(t, "pve2's snippets", snippetsOn(t, sim, "pve2"), secret)
	expect.Equal(t, "pve3's snippets", snippetsOn(t, sim, "pve3"), "")

	ws.Write(config(`["pve1", "pve3"]`)).Apply()
	expect.Lacks(t, "pve1's snippets", snippetsOn(t, sim, "pve1"), secret)
	expect.Equal(t, "pve2's snippets", snippetsOn(t, sim, "pve2"), "")
	// A cold start elsewhere finds its files, and is no first boot.
	sim.API.Power(120, "stop")
	sim.API.Migrate(120, "pve3")
	sim.API.Power(120, "start")
	ws.Apply()
	meta, _, _ := guestOf(sim, "n-1")
	expect.Equal(t, "the meta-data", meta, firstMeta)

	ws.Destroy()
	expect.Same(t, "leftovers", leftovers(sim))
}

func TestSomeoneElsesSnippetIsUsedAndKept(t *testing.T) {
	const theirs = "#cloud-config\nruncmd: [theirs]\n"
	sim, ws := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages[0].Volumes = []pvesim.Volume{{Name: "snippets/node.yaml", Data: []byte(theirs)}}
	}))
	ws.Write(single(shared, `cloud_init = { user_data_volume = "user=local:snippets/node.yaml" }`)).Apply()
	_, user, _ := guestOf(sim, "n-1")
	expect.Equal(t, "the user data", user, theirs)
	ws.Destroy()
	expect.Same(t, "the snippets", sim.API.Volumes("pve1", "local"), "local:snippets/node.yaml")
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
	ws := sim.Workspace(t)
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
			single(shared, `cloud_init = { delivery = "snippet", user_data = `+userData+` }`)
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
