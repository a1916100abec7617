// Package kubeenv gives a test a real Kubernetes control plane to itself.
//
//	k := kubeenv.Start(t)
//	vm := k.Boot("w-1")         // by hand, or testenv.Start(t, testenv.WithKubernetes(k))
//	k.Deployment("web", 2)      // returns when its pods are Ready
//	k.Budget("web", 2)          // minAvailable
//	k.Stopped(vm)               // as the simulator would; k.Stop(vm) also waits for NotReady
//
// A start costs seconds, so a control plane is emptied and lent to the next test of the same
// binary. Helpers work in the namespace "default".
package kubeenv

import (
	"context"
	"sync"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim"
)

// Cluster is an empty Kubernetes cluster and its kubelets. It is a guest.Observer.
type Cluster struct {
	*kubesim.Cluster
	*kubesim.Kubelets
	t testing.TB
}

// idle holds the control planes that no test is using. They die with the test binary.
var idle struct {
	sync.Mutex
	planes []*plane
}

// Start lends the test a cluster with no Nodes and no workloads.
func Start(t testing.TB) *Cluster {
	t.Helper()
	p, err := borrow(t.Context())
	if err != nil {
		t.Fatalf("starting Kubernetes: %v", err)
	}
	c := &Cluster{Cluster: p.Cluster, Kubelets: p.Play(), t: t}
	t.Cleanup(func() {
		if err := c.Err(); err != nil && t.Failed() {
			t.Logf("the kubelets' last error: %v", err)
		}
		c.Kubelets.Close()
		if err := p.empty(context.Background()); err != nil {
			t.Logf("not reusing this control plane: %v", err)
			if err := p.Close(); err != nil {
				t.Error(err)
			}
			return
		}
		idle.Lock()
		defer idle.Unlock()
		idle.planes = append(idle.planes, p)
	})
	return c
}

func borrow(ctx context.Context) (*plane, error) {
	idle.Lock()
	if n := len(idle.planes); n > 0 {
		defer idle.Unlock()
		p := idle.planes[n-1]
		idle.planes = idle.planes[:n-1]
		return p, nil
	}
	idle.Unlock()
	return newPlane(ctx)
}

// KubeconfigFile is the path of the administrator's kubeconfig.
func (c *Cluster) KubeconfigFile() string { return c.KubeconfigPath }

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
