package kube

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/pkg/apis/clientauthentication"
	credentialv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-pve/internal/base/problem"
)

// Shorter than a request's timeout, so that the error blames the plugin and not the server.
const pluginTimeout = 20 * time.Second

// execPlugin runs a kubeconfig's credential plugin. client-go's own runner has no deadline and
// cannot be cancelled, so a plugin that waits for a browser would hang the apply.
type execPlugin struct {
	config  *api.ExecConfig
	request []byte
	running chan struct{} // a lock that a cancelled request can stop waiting for
	cached  atomic.Pointer[credential]
}

type credential struct {
	token       string
	certificate *tls.Certificate
	expires     *metav1.Time
}

func newExecPlugin(config *rest.Config) (*execPlugin, error) {
	// v1 and v1beta1 have the same fields.
	request := credentialv1.ExecCredential{TypeMeta: metav1.TypeMeta{Kind: "ExecCredential", APIVersion: config.ExecProvider.APIVersion}}
	if config.ExecProvider.ProvideClusterInfo {
		cluster, err := rest.ConfigToExecCluster(config)
		if err != nil {
			return nil, err
		}
		spec := clientauthentication.ExecCredentialSpec{Cluster: cluster}
		if err := credentialv1.Convert_clientauthentication_ExecCredentialSpec_To_v1_ExecCredentialSpec(&spec, &request.Spec, nil); err != nil {
			return nil, err
		}
	}
	encoded, err := json.Marshal(request)
	return &execPlugin{config: config.ExecProvider, request: encoded, running: make(chan struct{}, 1)}, err
}

func (p *execPlugin) authenticate(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		current, err := p.credential(req.Context())
		if err != nil {
			return nil, err
		}
		if current.token != "" {
			req = req.Clone(req.Context())
			req.Header.Set("Authorization", "Bearer "+current.token)
		}
		resp, err := next.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusUnauthorized {
			p.cached.CompareAndSwap(current, nil)
		}
		return resp, err
	})
}

// certificate is called during the handshake of a request that authenticate has let through.
func (p *execPlugin) certificate() (*tls.Certificate, error) {
	if current := p.cached.Load(); current != nil {
		return current.certificate, nil
	}
	return nil, nil
}

func (p *execPlugin) credential(ctx context.Context) (*credential, error) {
	ctx, cancel := context.WithTimeout(ctx, pluginTimeout)
	defer cancel()
	select {
	case p.running <- struct{}{}:
		defer func() { <-p.running }()
	case <-ctx.Done():
		return nil, p.failure(errNoAnswer)
	}
	if current := p.cached.Load(); current != nil && (current.expires == nil || time.Now().Before(current.expires.Time)) {
		return current, nil
	}
	fresh, err := p.run(ctx)
	if err != nil {
		return nil, p.failure(err)
	}
	p.cached.Store(fresh)
	return fresh, nil
}

var errNoAnswer = errors.New("it did not answer in time, and may be waiting for a login")

// run gives the plugin no input and drops its stderr, which may hold a login code.
func (p *execPlugin) run(ctx context.Context) (*credential, error) {
	cmd := exec.CommandContext(ctx, p.config.Command, p.config.Args...)
	cmd.WaitDelay = time.Second
	cmd.Env = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(p.request))
	for _, variable := range p.config.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	output, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, errNoAnswer
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, err
	}
	var reply credentialv1.ExecCredential
	if json.Unmarshal(output, &reply) != nil || reply.Status == nil || reply.Status.Token+reply.Status.ClientKeyData == "" {
		return nil, errors.New("it printed no ExecCredential with a token or a certificate")
	}
	result := &credential{token: reply.Status.Token, expires: reply.Status.ExpirationTimestamp}
	if reply.Status.ClientKeyData != "" {
		pair, err := tls.X509KeyPair([]byte(reply.Status.ClientCertificateData), []byte(reply.Status.ClientKeyData))
		if err != nil {
			return nil, fmt.Errorf("its certificate cannot be used: %w", err)
		}
		result.certificate = &pair
	}
	return result, nil
}

func (p *execPlugin) failure(err error) error {
	return problem.New("The kubeconfig's exec plugin gave no credentials",
		"Running %s failed: %w. It runs without a terminal, for at most %s. "+
			"Run `kubectl get nodes` with this kubeconfig to log in or to see why, then try again.", p.config.Command, err, pluginTimeout)
}
