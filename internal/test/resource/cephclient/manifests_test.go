package cephclient_test

import (
	"os/exec"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
	"terraform-provider-pve/internal/test/testenv/need"
)

func TestKubernetesAcceptsTheManifests(t *testing.T) {
	ws := start(t).Workspace(t).Write(`
		resource "pve_ceph_client" "a" {
			name          = "no"
			pool          = { name = "1e3" }
			namespace     = "default"
			storage_class = { default = true, fstype = "xfs", reclaim_policy = "Retain" }
		}`)
	ws.Apply()
	made := ws.Resource(address)
	k := kubeenv.Start(t)
	for _, name := range []string{"config_map", "secret", "storage_class"} {
		ws.WriteFile("manifests/"+name+".yaml", made.Get("manifests."+name).String())
	}
	apply := exec.CommandContext(t.Context(), need.Program(t, "kubectl"), "--kubeconfig", k.KubeconfigFile(), "apply", "--validate=strict", "-f", ws.Dir+"/manifests")
	apply.Env = testenv.Environ(testenv.BaseEnv(t))
	if output, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	class, err := k.Client.StorageV1().StorageClasses().Get(t.Context(), "ceph-rbd", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "the pool", class.Parameters["pool"], "1e3")
	expect.Equal(t, "the reclaim policy", string(*class.ReclaimPolicy), "Retain")
	expect.Equal(t, "the default mark", class.Annotations["storageclass.kubernetes.io/is-default-class"], "true")
	const stage = "csi.storage.k8s.io/node-stage-secret-"
	secret, err := k.Client.CoreV1().Secrets(class.Parameters[stage+"namespace"]).Get(t.Context(), class.Parameters[stage+"name"], metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "the Secret", string(secret.Data["userID"])+" "+string(secret.Data["userKey"]), "no "+made.Get("key").String())
	config, err := k.Client.CoreV1().ConfigMaps("default").Get(t.Context(), "ceph-csi-config", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "config.json", config.Data["config.json"], `[{"clusterID":"`+class.Parameters["clusterID"]+`","monitors":`+made.Get("monitors").String()+`}]`)
	if !strings.HasSuffix(made.Get("monitors.0").String(), ":6789") || !strings.Contains(made.Get("public_networks.0").String(), ".0/") {
		t.Errorf("the monitors are %s in %s", made.Get("monitors"), made.Get("public_networks"))
	}
}
