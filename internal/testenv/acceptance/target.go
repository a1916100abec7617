package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/acctest"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/testenv"
)

// Target is the cluster that a case runs against, and the part of it that the case may use.
type Target struct {
	API *testenv.API
	// Name is new for each case. Use it for the pool, the cluster and the start of VM names.
	Name string
	// From PVE_ACC_TEMPLATE, PVE_ACC_STORAGE and PVE_ACC_BRIDGE.
	Template, Storage, Bridge string
	// From PVE_ACC_VM_IDS, such as 8800-8899.
	FirstVMID, LastVMID int

	t          *testing.T
	kubeconfig string
}

var simulatedTarget = map[string]string{
	"PVE_ACC_TEMPLATE": "ubuntu-shared", "PVE_ACC_STORAGE": "ceph-vm", "PVE_ACC_BRIDGE": "vmbr0", "PVE_ACC_VM_IDS": "8800-8899",
}

func providerEnv() map[string]string {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PVE_") || name == "SSH_AUTH_SOCK" {
			env[name] = value
		}
	}
	return env
}

func targetOf(t *testing.T, env map[string]string) Target {
	required := func(name string) string {
		if env[name] == "" {
			t.Fatalf("set %s to run acceptance tests against a cluster", name)
		}
		return env[name]
	}
	required("PVE_ENDPOINT")
	required("PVE_API_TOKEN")
	target := Target{
		API: testenv.NewAPI(t, env), Name: "acc-" + acctest.RandString(8),
		Template: required("PVE_ACC_TEMPLATE"), Storage: required("PVE_ACC_STORAGE"), Bridge: required("PVE_ACC_BRIDGE"),
		t: t, kubeconfig: env["PVE_KUBECONFIG"],
	}
	if _, err := fmt.Sscanf(required("PVE_ACC_VM_IDS"), "%d-%d", &target.FirstVMID, &target.LastVMID); err != nil {
		t.Fatalf("PVE_ACC_VM_IDS must be a range of unused ids, such as 8800-8899: %v", err)
	}
	return target
}

// Kubernetes connects to the cluster that the target's VMs join.
func (target Target) Kubernetes() *kubernetes.Clientset {
	t := target.t
	t.Helper()
	if target.kubeconfig == "" {
		t.Fatal("this case needs PVE_KUBECONFIG, and a template whose VMs join that cluster")
	}
	config, err := clientcmd.BuildConfigFromFlags("", target.kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}
