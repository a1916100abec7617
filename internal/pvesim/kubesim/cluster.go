// Package kubesim is a real Kubernetes control plane whose nodes are the simulator's VMs.
// etcd, kube-apiserver and kube-controller-manager are the real programs. This package plays
// the kubelets, the scheduler, a CNI and Proxmox's cloud controller manager, so pods change state
// but run nothing.
package kubesim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/pvesim/kubesim/etcd"
	"terraform-provider-pve/internal/pvesim/kubesim/pki"
)

const startTimeout = 3 * time.Minute

// Cluster is a running control plane. Play gives it nodes.
type Cluster struct {
	// Client and Config act as an administrator, with no rate limit.
	Client *Client
	Config *rest.Config
	// Kubeconfig is the administrator's kubeconfig, and KubeconfigPath a file that holds it.
	Kubeconfig, KubeconfigPath string
	// Authority signs the server's certificate, and its clients'.
	Authority *pki.Authority
	// Etcd is the API server's store. It is nil after Attach.
	Etcd *etcd.Cluster

	group          *daemon.Group
	version        string
	apiServerFlags []string

	mu       sync.Mutex
	kubelets []*Kubelets
}

// Start returns once the API server is ready and the controllers are at work. ctx bounds only the start.
// The flags are added to the API server's.
func Start(ctx context.Context, apiServerFlags ...string) (*Cluster, error) {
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
	c := &Cluster{group: group, apiServerFlags: apiServerFlags}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, group.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if c.Etcd, err = etcd.StartWithSocket(ctx, c.group, "kubernetes"); err != nil {
		return err
	}
	admin, err := c.writeCertificates()
	if err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, admin); err != nil {
		return err
	}
	if err := c.readVersion(ctx); err != nil {
		return err
	}
	return c.startControllers(ctx)
}

func (c *Cluster) readVersion(ctx context.Context) error {
	body, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return err
	}
	var info version.Info
	err = json.Unmarshal(body, &info)
	c.version = info.GitVersion
	return err
}

func (c *Cluster) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, kubelets := range c.kubelets {
		kubelets.Close()
	}
	return c.group.Close()
}

// Access is what another process on this machine needs to use a Cluster.
type Access struct {
	KubeconfigPath, Version string
	Authority               pki.Pair
}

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
	c.Client, err = NewClient(c.Config)
	return c, err
}

// A node's address is made up, and may be a real machine's on the user's network. So all that the
// API server would send to nodes, pods and Services (logs, exec, proxy) goes to a missing socket.
const noEgress = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport:
      uds:
        udsName: simulated-nodes-cannot-be-reached
`

var controllers = []string{
	"daemonset", "deployment", "disruption", "garbagecollector", "job", "namespace", "podgc",
	"replicaset", "serviceaccount", "serviceaccount-token", "statefulset", "taint-eviction-controller",
	"persistentvolume-binder", "pv-protection", "pvc-protection",
}

func (c *Cluster) file(name string) string { return filepath.Join(c.group.Dir, name) }

func (c *Cluster) writeCertificates() (admin pki.Pair, err error) {
	if c.Authority, err = pki.NewAuthority("kubernetes-ca"); err != nil {
		return admin, err
	}
	server, err := c.Authority.Issue("kubernetes")
	if err != nil {
		return admin, err
	}
	if err := errors.Join(c.Authority.Write(c.file("ca")), server.Write(c.file("server"))); err != nil {
		return admin, err
	}
	return c.Authority.Issue("admin", "system:masters")
}

// KubeconfigFor returns a kubeconfig for a client certificate that Authority issued.
func (c *Cluster) KubeconfigFor(user pki.Pair) (string, error) {
	const name = "pvesim"
	text, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: c.Config.Host, CertificateAuthorityData: c.Authority.Certificate}},
		AuthInfos:      map[string]*api.AuthInfo{name: {ClientCertificateData: user.Certificate, ClientKeyData: user.Key}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	return string(text), err
}

func (c *Cluster) connect(port int, admin pki.Pair) (err error) {
	c.Config = &rest.Config{
		Host:            fmt.Sprintf("https://127.0.0.1:%d", port),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.Authority.Certificate, CertData: admin.Certificate, KeyData: admin.Key},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	if c.Client, err = NewClient(c.Config); err != nil {
		return err
	}
	if c.Kubeconfig, err = c.KubeconfigFor(admin); err != nil {
		return err
	}
	c.KubeconfigPath = c.file("kubeconfig")
	return os.WriteFile(c.KubeconfigPath, []byte(c.Kubeconfig), 0o600)
}

func (c *Cluster) startAPIServer(ctx context.Context, admin pki.Pair) error {
	ports, err := c.group.Ports(1)
	if err != nil {
		return err
	}
	if err := errors.Join(c.connect(ports[0], admin), os.WriteFile(c.file("egress.yaml"), []byte(noEgress), 0o600)); err != nil {
		return err
	}
	server, err := c.group.Start("kube-apiserver", append([]string{
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(ports[0]),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--egress-selector-config-file=egress.yaml",
		"--etcd-servers=" + etcd.SocketURL,
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=server.key", "--service-account-signing-key-file=server.key",
		"--authorization-mode=RBAC", "--allow-privileged", "--enable-priority-and-fairness=false",
		// The cache's watches, one for each kind, are half of what an idle server costs.
		"--watch-cache=false", "--etcd-count-metric-poll-period=0", "--etcd-db-metric-poll-interval=0",
		// Kubelets keeps the not-ready taint itself, and no pod reads a token.
		"--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
	}, c.apiServerFlags...)...)
	if err != nil {
		return err
	}
	return server.Await(ctx, func(ctx context.Context) error {
		return c.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

func (c *Cluster) startControllers(ctx context.Context) error {
	manager, err := c.group.Start("kube-controller-manager",
		"--kubeconfig="+c.KubeconfigPath, "--leader-elect=false", "--secure-port=0",
		"--controllers="+strings.Join(controllers, ","),
		"--service-account-private-key-file=server.key", "--root-ca-file=ca.crt",
		"--kube-api-qps=500", "--kube-api-burst=1000",
	)
	if err != nil {
		return err
	}
	return manager.Await(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}
