//go:build e2e

package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/test/testenv/siteenv"
)

const (
	// Both passwords have what a URL, a shell or TOML would trip over, around a word to search for.
	secretWord       = "hunter2"
	proxyPassword    = "p@ss:" + secretWord + "/$x ~'"
	registryPassword = `r"` + secretWord + `\ü`

	// The guests' DNS does not know these, so they are only behind the proxy.
	outsidePackages, outsideRegistry, outsideIssuer = "packages.example", "registry.example", "sso.example"
	harborHost                                      = "mirror.test:5000"
)

// site is a company's network: a proxy with a login, a mirror with projects, a private CA and a login, and an OIDC issuer.
type site struct {
	proxy       *siteenv.Proxy
	issuer      *siteenv.Issuer
	harborPulls atomic.Int64
	// strayLogins counts the requests that brought credentials to a registry that has none.
	strayLogins atomic.Int64
}

func (c *cluster) startSite() *site {
	s := &site{issuer: siteenv.StartIssuer(c.t, outsideIssuer)}
	_, harborCA := siteenv.ServeTLS(c.t, gateway+":5000", "mirror.test", s.harbor(c.mirror.registry))
	outside, outsideCA := siteenv.ServeTLS(c.t, "127.0.0.1:0", outsideRegistry, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			s.strayLogins.Add(1)
		}
		c.mirror.ServeHTTP(w, r)
	}))
	s.proxy = &siteenv.Proxy{Username: `corp\nodes`, Password: proxyPassword, Routes: map[string]string{
		"mirror.test:80": "127.0.0.1:80", outsidePackages + ":80": "127.0.0.1:80", outsideRegistry + ":443": outside, outsideIssuer + ":443": s.issuer.Address,
	}}
	listener, err := net.Listen("tcp", gateway+":3128")
	must(c.t, err)
	server := &http.Server{Handler: s.proxy}
	go func() { _ = server.Serve(listener) }()
	c.t.Cleanup(func() { must(c.t, server.Close()) })

	proxyURL := (&url.URL{Scheme: "http", User: url.UserPassword(s.proxy.Username, proxyPassword), Host: listener.Addr().String()}).String()
	c.PackageRepository = "http://" + outsidePackages
	c.Proxy = map[string]any{"http": proxyURL, "https": proxyURL, "no_proxy": []string{harborHost}}
	c.Registries = map[string]map[string]any{
		"registry.k8s.io": {"mirrors": []string{"https://" + harborHost + "/k8s"}, "ca_certificate": harborCA, "username": "robot$nodes", "password": registryPassword},
		// The mirror lacks this project, so a pull goes on to the registry.
		outsideRegistry: {"mirrors": []string{"https://" + harborHost + "/absent"}, "ca_certificate": c.lan.write("outside-ca.crt", outsideCA)},
	}
	c.OIDC = map[string]string{"issuer_url": s.issuer.URL, "client_id": "kubernetes", "username_claim": "email", "groups_claim": "groups", "ca_certificate": s.issuer.CA}
	return s
}

// harbor has the project k8s, and hands out tokens for a login, as Harbor does.
func (s *site) harbor(images http.Handler) http.HandlerFunc {
	const token = "a-token"
	return func(w http.ResponseWriter, r *http.Request) {
		username, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/service/token" && username == "robot$nodes" && password == registryPassword:
			fmt.Fprintf(w, `{"token": %q}`, token)
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+harborHost+`/service/token",service="harbor-registry"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/v2/k8s/"):
			s.harborPulls.Add(1)
			images.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	}
}

func TestADualStackClusterBehindAProxyUsesAMirrorAndOIDCAlsoAfterAnUpgrade(t *testing.T) {
	c := newOlderCluster(t, 1, 1)
	c.lan.advertiseIPv6()
	c.Network.IPv6 = &struct{}{}
	s := c.startSite()

	c.stage("one apply makes them, with packages through the proxy and Kubernetes' images from the mirror", func() {
		c.apply()
		c.expectNodes(cp1, worker1)
		c.expectSignIn(s)
		c.expectSiteUsed(s, "mirror.test:80", outsidePackages+":80", outsideIssuer+":443")
		c.workspace.ExpectEmptyPlan()
	})
	c.stage("an image that the mirror lacks comes through the proxy, without the mirror's login", func() {
		c.shell(worker1, "crictl --runtime-endpoint unix:///run/containerd/containerd.sock pull "+outsideRegistry+"/team/pause:1")
		if asked := s.proxy.Asked(); !slices.Contains(asked, outsideRegistry+":443") || s.strayLogins.Load() > 0 {
			t.Errorf("the proxy was asked for %v, and the registry got %d logins", asked, s.strayLogins.Load())
		}
	})
	c.stage("a pod and its Service answer over IPv6, to a pod on the other node", func() {
		c.deployWeb()
		c.expectIPv6Traffic()
	})
	c.stage("an upgrade in place goes the same ways, and keeps OIDC", func() {
		// Both servers are on the one worker, so their budget would allow no drain.
		must(t, c.kube.PolicyV1().PodDisruptionBudgets(namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
		c.Version = newerVersion
		c.apply()
		c.expectNodes(cp1, worker1)
		c.expectSignIn(s)
		c.expectSiteUsed(s, outsidePackages+":80", outsideIssuer+":443")
		c.expectIPv6Traffic()
	})
	c.stage("no log, no pod but the API server's and no file that others can read has a password", func() {
		for _, name := range []string{cp1, worker1} {
			// The brackets keep it from finding this command, which the guest agent logs.
			c.expect(name+": where a password is", c.shell(name, `word='[`+secretWord[:1]+`]`+secretWord[1:]+`'
				journalctl | grep -a "$word"; grep -rla "$word" /var/log; grep -la "$word" /etc/kubernetes/manifests/* | grep -v kube-apiserver
				setpriv --reuid nobody --regid nogroup --clear-groups grep -rlas "$word" /etc /var/lib /usr/local /run/cloud-init; true`), "")
		}
		proxy, err := c.kube.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(t.Context(), "kube-proxy", metav1.GetOptions{})
		must(t, err)
		if variables := asJSON(t, proxy.Spec.Template.Spec.Containers[0].Env); strings.Contains(strings.ToLower(variables), "_proxy") {
			t.Errorf("kube-proxy has %s", variables)
		}
	})
	c.stage("destroy leaves nothing", c.destroy)
}

// expectSiteUsed wants pulls from the mirror, these hosts among what the proxy was asked for, and nothing of the cluster there.
func (c *cluster) expectSiteUsed(s *site, hosts ...string) {
	asked := s.proxy.Asked()
	lacksOne := slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(asked, host) })
	if lacksOne || slices.ContainsFunc(asked, func(host string) bool { return s.proxy.Routes[host] == "" }) {
		c.t.Errorf("the proxy was asked for %v, want %v and only what is outside", asked, hosts)
	}
	if s.harborPulls.Swap(0) == 0 {
		c.t.Error("nothing was pulled from the mirror")
	}
	if strings.Contains(c.running.Output(), secretWord) {
		c.t.Error("the apply printed a password")
	}
}

// expectSignIn goes to the server of oidc_kubeconfig, with a token in place of the plugin.
func (c *cluster) expectSignIn(s *site) {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.workspace.Output("oidc_kubeconfig").String()))
	must(c.t, err)
	token := s.issuer.Token(c.t, map[string]any{"aud": "kubernetes", "email": "ada@example.com", "groups": []string{"admins"}})
	eventually(c.t, "the API server to take the token", func() error {
		identity, err := siteenv.WhoAmI(c.t, config, token)
		if err == nil {
			c.expect("the identity", strings.Join(identity, " "), "oidc:ada@example.com oidc:admins system:authenticated")
		}
		return err
	})
}

func (c *cluster) expectIPv6Traffic() {
	ctx := c.t.Context()
	for _, name := range []string{cp1, worker1} {
		node, err := c.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		must(c.t, err)
		second, err := netip.ParseAddr(node.Status.Addresses[1].Address)
		if err != nil || !netip.MustParsePrefix(ipv6Network).Contains(second) {
			c.t.Errorf("%s has the addresses %v", name, node.Status.Addresses)
		}
		c.expect(name+": default routes from advertisements", c.shell(name, "ip -6 route show default proto ra | grep -c ^default"), "1")
	}
	service, err := c.kube.CoreV1().Services(namespace).Create(ctx, &corev1.Service{ObjectMeta: metav1.ObjectMeta{GenerateName: "web6-"}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Port: 80}}, IPFamilies: []corev1.IPFamily{corev1.IPv6Protocol},
	}}, metav1.CreateOptions{})
	must(c.t, err)
	server := c.runningServer()
	if len(server.Status.PodIPs) != 2 {
		c.t.Fatalf("%s has the addresses %v", server.Name, server.Status.PodIPs)
	}
	answers := strings.Fields(c.runPod(cp1, "for host in "+server.Status.PodIPs[1].IP+" "+service.Spec.ClusterIP+
		`; do until busybox timeout 5 busybox wget -qO- "http://[$host]/" 2>/dev/null; do busybox sleep 1; done; done`))
	if len(answers) != 2 || answers[0] != server.Name || !strings.HasPrefix(answers[1], "web-") {
		c.t.Errorf("from %s, %s on %s and its Service answered %q", cp1, server.Name, server.Spec.NodeName, answers)
	}
}
