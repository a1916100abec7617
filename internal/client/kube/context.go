package kube

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-pve/internal/base/problem"
)

// resolve picks one context from the kubeconfig, makes it current and applies the overrides to it.
func (a Access) resolve() (*api.Config, error) {
	config, err := a.load()
	if err != nil {
		return nil, err
	}
	name, err := a.contextName(config)
	if err != nil {
		return nil, err
	}
	chosen := config.Contexts[name]
	cluster, user := config.Clusters[chosen.Cluster], config.AuthInfos[chosen.AuthInfo]
	if cluster == nil || (user == nil && chosen.AuthInfo != "") {
		return nil, problem.At(a.attribute(), "The kubeconfig is incomplete",
			"Context %q names cluster %q and user %q, and the kubeconfig does not define both. "+
				"Export it whole with `kubectl config view --raw --flatten --minify`.", name, chosen.Cluster, chosen.AuthInfo)
	}
	if cluster.Server, err = a.serverURL(cluster); err != nil {
		return nil, err
	}
	cluster.TLSServerName = cmp.Or(strings.TrimSpace(a.TLSServerName), cluster.TLSServerName)
	if err := a.checkCredentials(cluster, cmp.Or(user, api.NewAuthInfo())); err != nil {
		return nil, err
	}
	config.CurrentContext = name
	return config, nil
}

// Text returns a kubeconfig that reaches the same cluster in the same way and needs no other file.
func (a Access) Text() (string, error) {
	config, err := a.resolve()
	if err != nil {
		return "", err
	}
	if err := cmp.Or(api.MinifyConfig(config), api.FlattenConfig(config)); err != nil {
		return "", problem.At(a.attribute(), "The kubeconfig is incomplete", "A file that it names cannot be read. Export it whole with `kubectl config view --raw --flatten --minify`.")
	}
	text, err := clientcmd.Write(*config)
	return string(text), err
}

func (a Access) restConfig() (*rest.Config, error) {
	config, err := a.resolve()
	if err != nil {
		return nil, err
	}
	name := config.CurrentContext
	result, err := clientcmd.NewNonInteractiveClientConfig(*config, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		// client-go's text is left out because it quotes values, a proxy's password among them.
		return nil, problem.At(a.attribute(), "The kubeconfig is not valid",
			"The cluster or user of context %q has settings that are malformed, missing or in conflict. "+
				"`kubectl --kubeconfig FILE get nodes` says which.", name)
	}
	return result, nil
}

func (a Access) contextName(config *api.Config) (string, error) {
	names := slices.Sorted(maps.Keys(config.Contexts))
	name := cmp.Or(a.Context, config.CurrentContext)
	switch {
	case config.Contexts[name] != nil:
		return name, nil
	case len(names) == 0:
		return "", problem.At(a.attribute(), "The kubeconfig has no context",
			"Export it whole with `kubectl config view --raw --flatten --minify`.")
	case name == "" && len(names) == 1:
		return names[0], nil
	case name == "":
		return "", problem.At("kubernetes.context", "The kubeconfig has several contexts",
			"None is current. Set kubernetes.context to one of %q.", names)
	}
	return "", problem.At("kubernetes.context", "The kubeconfig lacks that context",
		"There is no context %q. Set kubernetes.context to one of %q.", name, names)
}

func (a Access) serverURL(cluster *api.Cluster) (string, error) {
	attribute, server := "kubernetes.server", strings.TrimSpace(a.Server)
	if server == "" {
		attribute, server = a.attribute(), strings.TrimSpace(cluster.Server)
	}
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Hostname() == "" || u.User != nil || (u.Scheme != "https" && u.Scheme != "http") {
		return "", problem.At(attribute, "The Kubernetes API server's address is not valid",
			"Give the server as a URL with no user or password in it, such as https://k8s.example.com:6443.")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func (a Access) checkCredentials(cluster *api.Cluster, user *api.AuthInfo) error {
	if user.AuthProvider != nil {
		return problem.At(a.attribute(), "The kubeconfig's auth-provider is not supported",
			"Its user logs in through auth-provider %q. Use an exec plugin (kubelogin, for OIDC), a token or a client certificate.",
			user.AuthProvider.Name)
	}
	if user.Exec != nil {
		if user.Exec.InteractiveMode == api.AlwaysExecInteractiveMode {
			return problem.At(a.attribute(), "The kubeconfig's exec plugin needs a terminal",
				"%s has interactiveMode: Always, and a provider has no terminal. Log in beforehand and set it to IfAvailable, "+
					"or use a token or a client certificate.", user.Exec.Command)
		}
		user.Exec.InteractiveMode = api.NeverExecInteractiveMode
	}
	return a.embedFiles(cluster, user)
}
