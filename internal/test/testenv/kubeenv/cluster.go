// Package kubeenv gives a test a real Kubernetes control plane to itself.
//
//	k := kubeenv.Start(t)
//	vm := k.Boot("w-1")         // by hand, or testenv.Start(t, testenv.WithKubernetes(k))
//	k.Deployment("web", 2)      // returns when its pods are Ready
//	k.Budget("web", 2)          // minAvailable
//	k.Stopped(vm)               // as the simulator would; k.Stop(vm) also waits for NotReady
//
// A start costs seconds, so a control plane is emptied and lent to the next test: of the same
// binary, or under the command lend, of any. Helpers work in the namespace "default".
package kubeenv

import (
	"context"
	"os"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim"
)

// Cluster is an empty Kubernetes cluster and its kubelets. It is a guest.Observer.
type Cluster struct {
	*kubesim.Cluster
	*kubesim.Kubelets
	t testing.TB
}

// Start lends the test a cluster with no Nodes and no workloads.
func Start(t testing.TB) *Cluster {
	t.Helper()
	cluster, giveBack, err := emptyCluster(t.Context())
	if err != nil {
		t.Fatalf("starting Kubernetes: %v", err)
	}
	c := &Cluster{Cluster: cluster, Kubelets: cluster.Play(), t: t}
	t.Cleanup(func() {
		if err := c.Err(); err != nil && t.Failed() {
			t.Logf("the kubelets' last error: %v", err)
		}
		c.Kubelets.Close()
		if err := giveBack(); err != nil {
			t.Log(err)
		}
	})
	return c
}

func emptyCluster(ctx context.Context) (cluster *kubesim.Cluster, giveBack func() error, err error) {
	if socket := os.Getenv(LenderVariable); socket != "" {
		return borrowFrom(socket)
	}
	p, err := borrow(ctx)
	if err != nil {
		return nil, nil, err
	}
	return p.Cluster, p.giveBack, nil
}

// KubeconfigFile is the path of the administrator's kubeconfig.
func (c *Cluster) KubeconfigFile() string { return c.KubeconfigPath }

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
