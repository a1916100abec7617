package module

import (
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const (
	proxyPassword, registryPassword = "proxy-9d41c07e", "registry-52be86f3"

	behindAProxy = `
		proxy = { http = "http://ops:` + proxyPassword + `@proxy.example.com:3128", https = "http://ops:` + proxyPassword + `@proxy.example.com:3128" }
		registries = { "docker.io" = { mirrors = ["https://mirror.example.com"], username = "robot", password = "` + registryPassword + `" } }
		oidc = { issuer_url = "https://id.example.com", client_id = "kubernetes", groups_claim = "groups" }`
)

func TestADualStackClusterBehindAProxyShowsNoPasswordAndKeepsItsRanges(t *testing.T) {
	t.Parallel()
	for distribution, cli := range map[string]testenv.CLI{"kubeadm": testenv.Tofu, "k3s": testenv.Terraform} {
		t.Run(distribution, func(t *testing.T) {
			t.Parallel()
			w := start(t)
			dualStack := func(attributes string) string {
				return network(`api_vip = "192.0.2.10", ipv6 = { cidr = "2001:db8::/64", gateway = "2001:db8::1", ` + attributes + ` }`)
			}
			e := &editor{w, []string{
				staticCluster, w.loopback(), lone, workers("1"), `distribution = "` + distribution + `"`, behindAProxy, dualStack(""),
				`addons = { cni = { install = true } }`,
			}}
			e.edit().Using(cli).AddModule()
			w.pinStandIns()
			w.ws.WriteFile("outputs.tf", `output "oidc_kubeconfig" { value = module.cluster.oidc_kubeconfig }`)
			w.ws.Run("get")
			w.ws.Env["TF_LOG"], w.ws.Env["TF_LOG_PATH"] = "DEBUG", filepath.Join(w.ws.Dir, "debug.log")
			shown := w.ws.Plan().Text() + w.ws.Apply(testenv.PlanFile).String() + w.ws.ReadFile("debug.log")
			delete(w.ws.Env, "TF_LOG")

			for name, address := range map[string]string{"prod-cp-1": "2001:db8::11/64", "prod-w-1": "2001:db8::61/64"} {
				expect.Contains(t, name+"'s network", string(w.guest(name).NetworkConfig), address, "2001:db8::1")
				expect.Contains(t, name+"'s user data", unpacked(w.guest(name).UserData), proxyPassword, "mirror.example.com", "192.0.2.0/24", "2001:db8::/64")
			}
			expect.Contains(t, "the control plane's user data", unpacked(w.guest("prod-cp-1").UserData), "https://id.example.com", "fd00:10:96::/112")
			expect.Contains(t, "oidc_kubeconfig", w.ws.Output("oidc_kubeconfig").String(), "https://192.0.2.10:6443", "https://id.example.com")
			flannel, err := w.k.Client.CoreV1().ConfigMaps("kube-system").Get(t.Context(), "flannel", metav1.GetOptions{})
			expect.NoError(t, err)
			expect.Equal(t, "flannel's settings", flannel.Data["net-conf.json"], `{"Network": "10.244.0.0/16", "EnableIPv6": true, "IPv6Network": "fd00:10:244::/48"}`)
			w.ws.ExpectEmptyPlan()

			e.try(`registries = { "docker.io" = { username = "robot", password = "new-` + registryPassword + `" } }`)
			shown += w.ws.Plan().Text()
			expect.Contains(t, "what was shown", shown, "outdated", "registries", "/clone")
			expect.Lacks(t, "what was shown", shown, proxyPassword)
			expect.Lacks(t, "what was shown", shown, registryPassword)

			e.try(network(`api_vip = "192.0.2.10"`)).Try("plan").ExpectError("cannot gain or lose IPv6", `pod_cidr = "fd00:10:244::/48"`)
		})
	}
}
