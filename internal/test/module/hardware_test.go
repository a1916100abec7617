package module

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAProtectedClusterInASmallSubnetHasItsTagsAndACephNetwork(t *testing.T) {
	t.Parallel()
	w := start(t)
	before := inventory(w.Sim)
	w.ws.WriteFile("outputs.tf", allOutputs)
	w.ws.Write(call(staticCluster, w.loopback(), `user_data = "#cloud-config\nwrite_files: [{path: /etc/machine-id, content: 0123456789abcdef0123456789abcdef}]"`)).AddModule().Run("get")
	w.ws.Try("plan").ExpectError("user_data: 3 nodes would get the same")
	e := w.create(lone, `tags = ["k8s"]`, `protection = true`,
		`network = { bridge = "vmbr0", addressing = "static", cidr = "198.51.100.32/27", gateway = "198.51.100.33", api_vip = "198.51.100.42" }`,
		pools(`a = { count = 1, address_block = 1, tags = ["ceph"], start_on_boot = false, extra_networks = [{ bridge = "vmbr0", vlan = 40, mtu = 1400, cidr = "203.0.113.0/24" }] }`))

	for name, want := range map[string]map[string]string{
		"prod-cp-1": {"tags": "k8s", "protection": "1", "onboot": "1", "net1": "", "ipconfig0": "ip=198.51.100.43/27"},
		"prod-a-1":  {"tags": "ceph;k8s", "protection": "1", "onboot": "0", "ipconfig0": "ip=198.51.100.48/27", "ipconfig1": "ip=203.0.113.61/24"},
	} {
		for key, value := range want {
			have := strings.NewReplacer("gw=198.51.100.33", "", ",", "").Replace(w.API.VMNamed(name).Config[key])
			expect.Equal(t, name+"'s "+key, have, value)
		}
	}
	expect.Contains(t, "the worker's second NIC", w.API.VMNamed("prod-a-1").Config["net1"], "tag=40", "mtu=1400")
	expect.Contains(t, "what its guest is told", string(w.guest("prod-a-1").NetworkConfig), "203.0.113.61/24", "1400")
	w.ws.ExpectEmptyPlan()
	w.expectAPIOutputLogsIn()

	// The refusal has to come before a destroy takes HA, the tokens or the disruption budgets away.
	w.ws.Using(testenv.Terraform).Try("plan", "-destroy").ExpectError("prod-a-1 is protected", "protection = false")
	_, stops := w.during(func() { e.try(`protection = false`).Apply() })
	expect.Same(t, "stops", stops)
	w.expectCleanDestroy(before)
}

// expectAPIOutputLogsIn uses the output as the kubernetes and helm providers do.
func (w *world) expectAPIOutputLogsIn() {
	api := w.ws.Output("cluster").Get("api")
	text := func(key string) []byte { return []byte(api.Get(key).String()) }
	client, err := corev1.NewForConfig(&rest.Config{Host: api.Get("host").String(), TLSClientConfig: rest.TLSClientConfig{
		CAData: text("cluster_ca_certificate"), CertData: text("client_certificate"), KeyData: text("client_key"),
	}})
	expect.NoError(w.t, err)
	_, err = client.Nodes().Get(w.t.Context(), "prod-cp-1", metav1.GetOptions{})
	expect.NoError(w.t, err)
}
