package acceptance

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestCtrlCStopsAScenarioAndWhatItMadeWithForEachIsDestroyed(t *testing.T) {
	pools := scenario{steps: func(c *target) []resource.TestStep {
		config := c.config(`
resource "pve_pool" "test" {
  for_each = toset(["a"])
  name     = "${local.name}-${each.key}"
}`)
		return []resource.TestStep{c.apply(config, func(state) { <-c.interrupted }), {Config: config}}
	}}
	if pools.inChild(t) {
		return
	}
	t.Parallel()
	s := simulate(t, noKubernetes)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.expectNoTrace(func() {
		result := make(chan error, 1)
		go func() { result <- s.attempt(ctx, testenv.Tofu) }()
		await.For(t, "the pool", func() bool { return len(result) > 0 || slices.Contains(s.column("poolid", "/pools"), s.name+"-a") })
		interrupt()
		expect.Contains(t, "the failure", fmt.Sprint(<-result), "interrupted before step 2")
	})
}

func TestLeftoversAreTheTargetsNewObjectsAlone(t *testing.T) {
	t.Parallel()
	s := simulate(t, noKubernetes)
	before := s.inventory()
	s.api.Do(http.MethodPost, "/pools", "poolid="+s.name)
	s.api.Do(http.MethodPost, "/pools", "poolid=other")
	s.api.Do(http.MethodPost, "/nodes/pve1/qemu", "vmid=8800")
	s.api.Do(http.MethodPost, "/nodes/pve1/qemu", "vmid=88000")
	expect.Same(t, "the leftovers", s.leftovers(before), "VM qemu/8800", "pool "+s.name)

	for call, want := range map[string]bool{
		"POST /nodes/pve1/qemu/8800/clone newid=8802":                true,
		"POST /nodes/pve1/qemu/9001/clone newid=8802 name=" + s.name: false,
		"POST /nodes/pve1/qemu/8801/status/stop":                     false,
		"PUT /cluster/firewall/options enable=1":                     false,
	} {
		expect.Equal(t, "the verdict on "+call, s.mayWrite(call), want)
	}
}

func TestNoSettingLeadsToTheUsersKubernetesOrPastAGuard(t *testing.T) {
	got := usersSettings([]string{"PVE_ENDPOINT=e", "PVE_KUBECONFIG=prod", "KUBECONFIG=prod", "PVE_FORCE_REMOVAL=a", "PVE_ACC_HA=true", "PVE_SSH_USERNAME=u"})
	expect.Same(t, "the settings", slices.Sorted(slices.Values(testenv.Environ(got))), "PVE_ACC_HA=true", "PVE_ENDPOINT=e", "PVE_SSH_USERNAME=u")
}

func TestPathsAreFoundAsFromTheUsersShell(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	must(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	for _, path := range []string{dir + "/ca.pem", home + "/.ssh/key", home + "/.ssh/known_hosts"} {
		must(t, os.WriteFile(path, nil, 0o600))
	}
	got := settings{"PVE_CA_CERTIFICATE": "ca.pem", "PVE_SSH_PRIVATE_KEY": "~/.ssh/key", imageVariable: "https://images.invalid/a.img"}.anchored(dir, home)
	expect.Same(t, "the paths", []string{got["PVE_CA_CERTIFICATE"], got["PVE_SSH_PRIVATE_KEY"], got["PVE_SSH_KNOWN_HOSTS"], got[imageVariable]},
		dir+"/ca.pem", home+"/.ssh/key", home+"/.ssh/known_hosts", "https://images.invalid/a.img")
}

func TestBadSettingsAreNamedTogether(t *testing.T) {
	for _, ids := range []string{"", "8800", "8899-8800", "1-200", "8800-8899,9000"} {
		_, err := settings{idsVariable: ids, haVariable: "no"}.check()
		expect.Contains(t, "the error", fmt.Sprint(err), fmt.Sprintf("PVE_ACC_VM_IDS is %q", ids), `PVE_ACC_HA is "no"`, "Set PVE_ACC_IMAGE", "Set PVE_API_TOKEN")
	}
}
