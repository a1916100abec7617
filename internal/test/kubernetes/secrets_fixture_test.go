package kubernetes

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

const secretsAddress = "pve_k8s_secrets.this"

func secretsConfig(distribution, endpoint string, lines ...string) string {
	return fmt.Sprintf("resource \"pve_k8s_secrets\" \"this\" {\ncluster = \"prod\"\ndistribution = %q\nendpoint = %q\n%s\n}\n",
		distribution, endpoint, strings.Join(lines, "\n"))
}

var must = expect.NoError

func secretsAttribute(ws *testenv.Workspace, path string) string {
	return ws.Resource(secretsAddress).Get(path).String()
}

func storedBundle(t *testing.T, ws *testenv.Workspace) pki.Bundle {
	t.Helper()
	b, err := all.ParseBundle(secretsAttribute(ws, "bundle"))
	must(t, err)
	return b
}

func restConfig(t *testing.T, kubeconfig string) *rest.Config {
	t.Helper()
	c, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	must(t, err)
	return c
}

// kubeadmCerts has kubeadm make in dir/pki whichever certificates are not there. It dials nothing.
func kubeadmCerts(t *testing.T, dir, endpoint string) {
	t.Helper()
	file := filepath.Join(dir, "kubeadm.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.11}
nodeRegistration: {name: cp-1, criSocket: "unix://%[1]s/none.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
certificatesDir: "%[1]s/pki"
controlPlaneEndpoint: %[2]q
`, dir, endpoint), 0o600))
	if out, err := exec.CommandContext(t.Context(), need.Program(t, "kubeadm"), "init", "phase", "certs", "all", "--config", file).CombinedOutput(); err != nil {
		t.Fatalf("kubeadm: %v\n%s", err, out)
	}
}

// bundlePlane is a real etcd and API server that have no trust but in a bundle's CAs.
type bundlePlane struct {
	endpoint, etcdURL, peerURL string
}

func newBundlePlane(t *testing.T) bundlePlane {
	t.Helper()
	reserved, err := daemon.NewGroup("ports")
	must(t, err)
	t.Cleanup(func() { must(t, reserved.Close()) })
	ports, err := reserved.Ports(3)
	must(t, err)
	return bundlePlane{fmt.Sprintf("127.0.0.1:%d", ports[0]), fmt.Sprintf("https://127.0.0.1:%d", ports[1]), fmt.Sprintf("http://127.0.0.1:%d", ports[2])}
}

// start returns the kubeconfig's client. As in k3s, a bundle with a client CA has the API server trust that alone.
func (p bundlePlane) start(t *testing.T, b pki.Bundle, kubeconfig string) *kubesim.Client {
	t.Helper()
	group, err := daemon.NewGroup("secrets")
	must(t, err)
	t.Cleanup(func() { must(t, group.Close()) })
	clientCA := b.CA
	if b.Distribution == "k3s" {
		clientCA = b.ClientCA
	}
	must(t, os.MkdirAll(filepath.Join(group.Dir, "pki", "etcd"), 0o700))
	for name, text := range map[string]string{
		"ca.crt": b.CA.Certificate, "ca.key": b.CA.Key, "etcd/ca.crt": b.EtcdCA.Certificate, "etcd/ca.key": b.EtcdCA.Key,
		"front-proxy-ca.crt": b.FrontProxyCA.Certificate, "front-proxy-ca.key": b.FrontProxyCA.Key,
		"sa.key": b.ServiceAccountKey, "client-ca.crt": clientCA.Certificate,
	} {
		must(t, os.WriteFile(filepath.Join(group.Dir, "pki", name), []byte(text), 0o600))
	}
	kubeadmCerts(t, group.Dir, p.endpoint)

	_, err = group.Start("etcd", "--data-dir=data", "--unsafe-no-fsync", "--listen-client-urls="+p.etcdURL, "--advertise-client-urls="+p.etcdURL,
		"--listen-peer-urls="+p.peerURL, "--initial-advertise-peer-urls="+p.peerURL, "--initial-cluster=default="+p.peerURL,
		"--client-cert-auth", "--trusted-ca-file=pki/etcd/ca.crt", "--cert-file=pki/etcd/server.crt", "--key-file=pki/etcd/server.key")
	must(t, err)
	_, port, _ := strings.Cut(p.endpoint, ":")
	server, err := group.Start("kube-apiserver", "--bind-address=127.0.0.1", "--secure-port="+port, "--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24", "--authorization-mode=Node,RBAC", "--enable-bootstrap-token-auth",
		"--etcd-servers="+p.etcdURL, "--etcd-cafile=pki/etcd/ca.crt", "--etcd-certfile=pki/apiserver-etcd-client.crt", "--etcd-keyfile=pki/apiserver-etcd-client.key",
		"--tls-cert-file=pki/apiserver.crt", "--tls-private-key-file=pki/apiserver.key", "--client-ca-file=pki/client-ca.crt",
		"--requestheader-client-ca-file=pki/front-proxy-ca.crt", "--requestheader-username-headers=X-Remote-User",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=pki/sa.key", "--service-account-signing-key-file=pki/sa.key")
	must(t, err)
	client, err := kubesim.NewClient(restConfig(t, kubeconfig))
	expect.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*await.Patience)
	defer cancel()
	must(t, server.Await(ctx, func(ctx context.Context) error {
		return client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	}))
	return client
}
