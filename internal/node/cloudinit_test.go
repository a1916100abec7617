package node_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const (
	secret     = "join-7f3a9c1e5b"
	secretData = "#cloud-config\nruncmd: [" + secret + "]\n"
)

func base64Gzip(t *testing.T, text string) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(text))
	expect.NoError(t, errors.Join(err, packer.Close()))
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func TestUserDataArrivesCleanInEveryForm(t *testing.T) {
	sim, s := start(t)
	const config, talos = "#cloud-config\nruncmd: [a]\n", "version: v1alpha1\nmachine:\n  type: worker\n"
	const multipart = "Content-Type: multipart/mixed; boundary=x\nMIME-Version: 1.0\n\n--x\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n--x--\n"
	forms := map[string]struct{ given, want string }{
		"windows": {"\ufeff#cloud-config\r\nruncmd: [a]\r\n", config},
		"gzip":    {base64Gzip(t, config), config},
		"script":  {"#!/bin/sh\r\necho grüezi\r\n", "#!/bin/sh\necho grüezi\n"},
		"mime":    {multipart, multipart},
		"talos":   {talos, talos},
	}
	var all []spec.Node
	for name, form := range forms {
		all = append(all, named(name, from(localTemplate), userData(form.given)))
	}
	s.Apply(all...).ExpectNoWarnings()
	for name, form := range forms {
		vm := sim.API.VMNamed(name)
		meta, user, _ := guestOf(sim, name)
		expect.Equal(t, name+"'s user data", user, form.want)
		expect.Contains(t, name+"'s meta-data", meta, name, fmt.Sprint("proxmox://pve-dc1/", vm.ID), vm.Host, vm.Option("smbios1", "uuid"))
		expect.Equal(t, name+"'s second cidata drive", vm.Config["ide2"], "")
		expect.Same(t, "uploads", sim.API.Volumes(vm.Host, "local"))
	}
	s.ExpectEmptyPlan(all...)
}

func TestKeysAndUserTakeEffectWithAndWithoutUserData(t *testing.T) {
	sim, s := start(t)
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGm4dL0Yt7xjZ0l5vV0mXk9nQ2pR8sT1uW3yA6bC9dEf cardno:0001 ops+ci@example.test"
	login := func(n *spec.Node) { n.CloudInit.Username, n.CloudInit.SSHKeys = "ops", []string{"\n" + key + "\r\n\n"} }
	both := []spec.Node{single(login), named("custom", login, userData(secretData))}
	s.Apply(both...)
	vm := sim.API.VMNamed("n-1")
	keys, _ := url.PathUnescape(vm.Config["sshkeys"])
	expect.Equal(t, "the login", vm.Config["ciuser"]+" "+strings.TrimSpace(keys), "ops "+key)
	meta, user, vendor := guestOf(sim, "custom")
	expect.Contains(t, "the custom node's data", meta+user+vendor, key, "ops", secret)
	s.ExpectEmptyPlan(both...)
}

// snippetsOn returns the content of a host's snippets, which must all be private.
func snippetsOn(t *testing.T, sim *testenv.Sim, host string) string {
	t.Helper()
	dir := filepath.Join(sim.HostRoot(host), "var/lib/vz/snippets")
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

func TestSnippetSecretsStayOnOneHostUntilTheGuestHasBooted(t *testing.T) {
	sim, s := start(t, testenv.WithSSH(), withGuest(200, "pve2", 1))
	n := single(static, noWait, vm120, bySnippet, userData(secretData))
	s.Apply(with(n, on("pve1", "pve2"))).ExpectWarning("The user data of n-1 stays on pve1")
	firstMeta, user, _ := guestOf(sim, "n-1")
	expect.Contains(t, "the guest's user data", user, secret)
	expect.Contains(t, "pve1's snippets", snippetsOn(t, sim, "pve1"), secret)
	expect.Contains(t, "pve2's snippets", snippetsOn(t, sim, "pve2"), "n-1")
	expect.Lacks(t, "pve2's snippets", snippetsOn(t, sim, "pve2"), secret)
	expect.Equal(t, "pve3's snippets", snippetsOn(t, sim, "pve3"), "")

	s.Apply(with(n, on("pve1", "pve3")))
	expect.Lacks(t, "pve1's snippets", snippetsOn(t, sim, "pve1"), secret)
	expect.Equal(t, "pve2's snippets", snippetsOn(t, sim, "pve2"), "")
	// A cold start elsewhere finds its files, and is no first boot.
	sim.API.Power(120, "stop")
	sim.API.Migrate(120, "pve3")
	sim.API.Power(120, "start")
	s.Apply(with(n, on("pve1", "pve3")))
	meta, _, _ := guestOf(sim, "n-1")
	expect.Equal(t, "the meta-data", meta, firstMeta)

	s.Destroy()
	expect.Same(t, "leftovers", leftovers(sim))
}

func TestSomeoneElsesSnippetIsUsedAndKept(t *testing.T) {
	const theirs = "#cloud-config\nruncmd: [theirs]\n"
	sim, s := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages[0].Volumes = []pvesim.Volume{{Name: "snippets/node.yaml", Data: []byte(theirs)}}
	}))
	s.Apply(single(func(n *spec.Node) { n.CloudInit.UserDataVolume = "user=local:snippets/node.yaml" }))
	_, user, _ := guestOf(sim, "n-1")
	expect.Equal(t, "the user data", user, theirs)
	s.Destroy()
	expect.Same(t, "the snippets", sim.API.Volumes("pve1", "local"), "local:snippets/node.yaml")
}

const seedOnPVE2 = "pve2/pve-k8s_test_n-1.raw"

var seeded = userData("#!/bin/sh\nfirst")

func TestAVMOutlivesItsSeed(t *testing.T) {
	sim, s := start(t)
	mend := sim.RefuseErasing()
	s.Apply(single(static, seeded, on("pve2")))
	s.TryApply().ExpectError("is kept until its cloud-init upload is erased", "PVE_FORCE_REMOVAL=n-1")
	expect.Same(t, "seeds", sim.SeedsOnHosts(), seedOnPVE2)
	mend()
	s.Destroy()
	expect.Same(t, "leftovers", leftovers(sim))
}

func TestTheSeedOfAKilledCreateIsErasedThoughTheNodeMovesOn(t *testing.T) {
	sim, s := start(t)
	s.KillApplyAt(pvesim.Fault{Path: "/tasks/.*:imgcopy:.*/status$"}, single(static, seeded, on("pve2")))
	await.For(t, "the seed", func() bool { return slices.Equal(sim.SeedsOnHosts(), []string{seedOnPVE2}) })
	s.Apply(single(static, seeded, on("pve3")))
	expect.Same(t, "seeds", sim.SeedsOnHosts())
	s.ExpectEmptyPlan(single(static, seeded, on("pve3")))
}

func TestACreateThatFailsBeforeItsUploadRemembersNone(t *testing.T) {
	sim, s := start(t)
	sim.Inject(pvesim.Fault{Method: "POST", Path: "/migrate$", FailTask: "migration aborted"})
	s.TryApply(single(from(localTemplate), on("pve2"), seeded)).ExpectError("migration aborted")
	sim.TakeDown("pve2")
	s.Destroy()
	expect.Same(t, "VMs", sim.API.VMNames())
}
