// Package kubesim is a real Kubernetes control plane whose nodes are the simulator's VMs.
// etcd, kube-apiserver and kube-controller-manager are the real programs. This package plays
// the kubelets, the scheduler, a CNI and Proxmox's cloud controller manager, so pods change state
// but run nothing.
package kubesim

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/pvesim/kubesim/etcd"
	"terraform-provider-pve/internal/pvesim/kubesim/pki"
)

const startTimeout = 3 * time.Minute

// Cluster is a running control plane. Play gives it nodes.
type Cluster struct {
	// Client and Config act as an administrator, with no rate limit.
	Client *kubernetes.Clientset
	Config *rest.Config
	// Kubeconfig is the administrator's kubeconfig, and KubeconfigPath a file that holds it.
	Kubeconfig, KubeconfigPath string
	// Authority signs the server's certificate, and its clients'.
	Authority *pki.Authority

	group   *daemon.Group
	version string

	mu       sync.Mutex
	kubelets []*Kubelets
}

// Start returns once the API server is ready and the controllers are at work. ctx bounds only the start.
func Start(ctx context.Context) (*Cluster, error) {
	var missing []error
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		_, err := daemon.Find(program)
		missing = append(missing, err)
	}
	if err := errors.Join(missing...); err != nil {
		return nil, err
	}
	group, err := daemon.NewGroup("pvesim-kubernetes")
	if err != nil {
		return nil, err
	}
	c := &Cluster{group: group}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, group.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	store, err := etcd.Start(ctx, c.group, "kubernetes")
	if err != nil {
		return err
	}
	admin, err := c.writeCertificates()
	if err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, store, admin); err != nil {
		return err
	}
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	c.version = version.GitVersion
	return c.startControllers(ctx)
}

// Close stops everything and removes its files.
func (c *Cluster) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, kubelets := range c.kubelets {
		kubelets.Close()
	}
	return c.group.Close()
}
