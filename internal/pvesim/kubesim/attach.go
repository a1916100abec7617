package kubesim

import (
	"os"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/pvesim/kubesim/pki"
)

// Access is what another process on this machine needs to use a Cluster.
type Access struct {
	KubeconfigPath, Version string
	Authority               pki.Pair
}

// Access returns what Attach takes.
func (c *Cluster) Access() Access {
	return Access{KubeconfigPath: c.KubeconfigPath, Version: c.version, Authority: c.Authority.Pair}
}

// Attach connects to a Cluster that another process runs. Only that process may close it.
func Attach(access Access) (*Cluster, error) {
	kubeconfig, err := os.ReadFile(access.KubeconfigPath)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Kubeconfig: string(kubeconfig), KubeconfigPath: access.KubeconfigPath, version: access.Version}
	if c.Authority, err = pki.LoadAuthority(access.Authority); err != nil {
		return nil, err
	}
	if c.Config, err = clientcmd.RESTConfigFromKubeConfig(kubeconfig); err != nil {
		return nil, err
	}
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return c, err
}
