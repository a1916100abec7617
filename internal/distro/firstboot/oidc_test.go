package firstboot_test

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/oidc"
	"terraform-provider-pve/internal/distro/yamldoc"
	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/siteenv"
)

func withOIDC(s spec) spec {
	s.OIDC = &oidc.Issuer{URL: "https://sso.example/realms/main", ClientID: "kubernetes", UsernameClaim: "email", GroupsClaim: "groups"}
	return s
}

type apiServer struct{ ExtraArgs, ExtraEnvs []oidc.Flag }

func apiServerIn(configuration string) apiServer {
	for _, document := range yamldoc.DecodeLeniently[struct{ APIServer *apiServer }](configuration) {
		if document.APIServer != nil {
			return *document.APIServer
		}
	}
	return apiServer{}
}

func TestARealAPIServerTakesTheIssuersTokensAndNoOthers(t *testing.T) {
	t.Parallel()
	issuer, impostor := siteenv.StartIssuer(t, ""), siteenv.StartIssuer(t, "")
	settings := &oidc.Issuer{URL: issuer.URL, ClientID: "kubernetes", UsernameClaim: "preferred_username", GroupsClaim: "groups", CACertificate: issuer.CA}

	// A control plane that joins stores its configuration in the cluster, and then takes its flags from there.
	s := controlPlane
	s.OIDC, s.Configs = settings, kubeadmConfig("kind: ClusterConfiguration\napiServer: {extraArgs: [{name: oidc-required-claim, value: team=k8s}]}")
	g := preparedGuest(t)
	g.write("stored", firstboot.UncheckedKubeadmFile(controlPlane, false)[strings.Index(firstboot.UncheckedKubeadmFile(controlPlane, false), "clusterName"):])
	var flags []string
	for _, flag := range apiServerIn(g.boot(s).read("var/lib/pve-k8s/stored.yaml")).ExtraArgs {
		flags = append(flags, "--"+flag.Name+"="+strings.Replace(flag.Value, "/etc/", g.path("etc")+"/", 1))
	}

	s = specOf("k3s", distro.ControlPlane)
	s.OIDC, s.Configs = settings, k3sConfig("kube-apiserver-arg: [oidc-required-claim=team=k8s]")
	k3s := k3sGuest(t).boot(s)
	expect.Equal(t, "k3s's CA", k3s.read("etc/pve-k8s/oidc-ca.crt"), issuer.CA)
	added := yamldoc.DecodeLeniently[map[string][]string](k3s.read(dropIns + "53-pve-k8s-oidc.yaml"))[0]["kube-apiserver-arg+"]
	expect.Equal(t, "k3s's flags", "--"+strings.Join(added, " --")+" --oidc-required-claim=team=k8s",
		strings.Replace(strings.Join(flags, " "), g.path("etc/kubernetes/pki"), "/etc/pve-k8s", 1))

	cluster, err := kubesim.Start(t.Context(), flags...)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	claims := func(name string, value any) map[string]any {
		all := map[string]any{"iss": issuer.URL, "aud": "kubernetes", "team": "k8s", "preferred_username": "system:admin", "groups": []string{"system:masters"}}
		all[name] = value
		return all
	}
	var identity []string
	await.For(t, "the API server to have the issuer's keys", func() bool {
		identity, err = siteenv.WhoAmI(t, cluster.Config, issuer.Token(t, claims("sub", "1")))
		return err == nil
	})
	expect.Same(t, "the identity", identity, "oidc:system:admin", "oidc:system:masters", "system:authenticated")
	for name, token := range map[string]string{
		"another key": impostor.Token(t, claims("sub", "1")), "another issuer": issuer.Token(t, claims("iss", issuer.URL+"/")),
		"another client": issuer.Token(t, claims("aud", "grafana")), "another team": issuer.Token(t, claims("team", "web")),
		"an end in the past": issuer.Token(t, claims("exp", time.Now().Add(-time.Hour).Unix())),
	} {
		if identity, err := siteenv.WhoAmI(t, cluster.Config, token); !apierrors.IsUnauthorized(err) {
			t.Errorf("a token with %s got %v (error: %v)", name, identity, err)
		}
	}
}

func TestTheOIDCKubeconfigUsesKubeloginAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	s, ca := withOIDC(controlPlane), bundles()["k3s"].CA
	s.OIDC.CACertificate = ca.Certificate + ca.Key
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(render(t, s).OIDCKubeconfig))
	must(t, err)
	expect.Equal(t, "the server and its CA", config.Host+string(config.CAData), "https://"+vip+":6443"+bundles()["kubeadm"].CA.Certificate)
	expect.Equal(t, "the credentials", config.BearerToken+string(config.KeyData)+string(config.CertData), "")
	expect.Same(t, "the plugin", append([]string{config.ExecProvider.Command}, config.ExecProvider.Args...), "kubectl", "oidc-login", "get-token",
		"--oidc-issuer-url=https://sso.example/realms/main", "--oidc-client-id=kubernetes", "--oidc-extra-scope=email", "--oidc-extra-scope=groups",
		"--certificate-authority-data="+base64.StdEncoding.EncodeToString([]byte(ca.Certificate)))

	s.OIDC.Scopes = []string{}
	wantNone(t, render(t, s).OIDCKubeconfig, "scope")
	expect.Equal(t, "the kubeconfig without oidc", render(t, controlPlane).OIDCKubeconfig, "")
}

func TestTheAPIServerGetsTheProxyOnlyForAnIssuerBehindIt(t *testing.T) {
	t.Parallel()
	for _, s := range []spec{behindProxy(controlPlane), behindProxy(withOIDC(controlPlane), "sso.example")} {
		wantNone(t, firstboot.UncheckedKubeadmFile(s, false), "PROXY")
	}
	environment := apiServerIn(firstboot.UncheckedKubeadmFile(behindProxy(withOIDC(controlPlane)), false)).ExtraEnvs
	expect.Equal(t, "the proxy", environment[0], oidc.Flag{Name: "HTTPS_PROXY", Value: proxyURL})
	route := (&httpproxy.Config{HTTPSProxy: proxyURL, NoProxy: environment[1].Value}).ProxyFunc()
	for host, proxied := range map[string]bool{"sso.example": true, "203.0.113.9:10250": false, "[2001:db8::9]:10250": false, "webhook.system.svc:443": false} {
		through, err := route(&url.URL{Scheme: "https", Host: host})
		must(t, err)
		expect.Equal(t, host+" goes to the proxy", through != nil, proxied)
	}

	s := behindProxy(withOIDC(specOf("k3s", distro.ControlPlane)))
	wantAll(t, k3sGuest(t).withProxy(s).boot(s).read("etc/rancher/k3s/proxy.env"), "\nHTTPS_PROXY="+proxyURL+"\nNO_PROXY="+environment[1].Value+"\n")
}
