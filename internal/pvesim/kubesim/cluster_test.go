package kubesim_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim"
)

// What the cluster does once it runs is tested through kubeenv, where the tests share one start.

func TestEveryMissingProgramIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Chdir(t.TempDir())
	_, err := kubesim.Start(t.Context())
	for _, want := range []string{"etcd is not on PATH", "kube-apiserver is not", "kube-controller-manager is not", "make tools"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		cluster, err := kubesim.Start(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		if err := cluster.Close(); err != nil {
			b.Fatal(err)
		}
	}
}
