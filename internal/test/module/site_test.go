package module

import (
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/pvesim"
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

			e.try(strings.Replace(dualStack(""), "2001:db8::1", "fe80::1", 1)).Try("plan").ExpectError("Undo the edit to network.ipv6.gateway")
			e.try(network(`api_vip = "192.0.2.10"`)).Try("plan").ExpectError("cannot gain or lose IPv6", `pod_cidr = "fd00:10:244::/48"`)
		})
	}
}

func TestTheProductionExampleRunsWithTheLeastPrivilegesAndGainsANetwork(t *testing.T) {
	t.Parallel()
	w := startBare(t, testenv.WithWorld(func(world *pvesim.World) {
		for i := range world.Hosts[:2] {
			world.Hosts[i].Bridges = append(world.Hosts[i].Bridges, pvesim.Bridge{Name: "vmbr1", PortMTU: 9000})
		}
	}))
	before := inventory(w.Sim)
	w.ws.WriteFile("ca.pem", w.CACertificate())
	w.ws.Env["TF_VAR_mirror_password"], w.ws.Env["TF_VAR_company_ca"] = registryPassword, filepath.Join(w.ws.Dir, "ca.pem")
	arguments := []string{w.loopback(), strings.Replace(w.image(), " }", ", secure_boot = true, tpm = true }", 1), lone}
	w.ws.UseExample("production", override("cluster", arguments...)).ApplyPastingGrants(w.Sim)

	for _, name := range []string{"prod-general-1", "prod-general-2", "prod-general-3"} {
		vm := w.API.VMNamed(name)
		expect.Equal(t, name+" is on the host without the Ceph bridge", vm.Host == "pve3", false)
		expect.Same(t, name+"'s machine", []string{vm.Config["bios"], vm.Config["machine"], vm.Config["tags"]}, "ovmf", "q35", "kubernetes;prod")
		expect.Contains(t, name+"'s devices", vm.Config["efidisk0"]+vm.Config["tpmstate0"]+vm.Config["net1"], "pre-enrolled-keys=1", "version=v2.0", "mtu=9000")
	}
	expect.Contains(t, "a worker's network", string(w.guest("prod-general-3").NetworkConfig), "198.51.100.50/27", "2001:db8:0:20::18/64", "203.0.113.63/24")
	w.ws.ExpectEmptyPlan()

	// A guest sets a NIC up at its first boot, so only the pool that gains one is rebuilt.
	boots, _ := w.during(func() {
		w.ws.UseExample("production", override("cluster", append(arguments, `worker_pools = { general = {
			count = 1, address_block = 1, cores = 8, memory_mib = 16384, data_disks = { images = { size_gib = 100, mount_path = "/var/lib/containerd" } }
			extra_networks = [{ bridge = "vmbr1", mtu = 9000, cidr = "203.0.113.0/24" }, { bridge = "vmbr0", vlan = 30, cidr = "10.30.0.0/24" }]
		} }`)...)).ApplyPastingGrants(w.Sim)
	})
	expect.Same(t, "boots", boots, "prod-general-1")
	expect.Contains(t, "the rebuilt worker's network", string(w.guest("prod-general-1").NetworkConfig), "203.0.113.61/24", "10.30.0.61/24")
	w.ws.ExpectEmptyPlan()
	w.expectBareDestroy(before)
}
