package connection

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/kube"
	"terraform-provider-pve/internal/provider/kubeattr"
)

// Kubernetes returns a client for a resource's own kubernetes attribute, else for the provider's,
// else for PVE_KUBECONFIG. With none of them it returns nil: KUBECONFIG is never consulted.
func (s *Set) Kubernetes(ctx context.Context, own types.Object) (*kube.Client, error) {
	if s == nil {
		return nil, ErrUnknown
	}
	if own.IsNull() {
		own = s.kubernetes
	}
	access, known := kubeattr.Access(ctx, own)
	switch {
	case !known:
		return nil, ErrUnknown
	case access == nil && s.kubeconfigPath == "":
		return nil, nil
	case access == nil:
		access = &kube.Access{}
	}
	if access.Kubeconfig == "" && access.ConfigPath == "" {
		access.ConfigPath = s.kubeconfigPath
	}

	s.kubeMu.Lock()
	defer s.kubeMu.Unlock()
	if client, found := s.kubeClients[*access]; found {
		return client, nil
	}
	client, err := kube.New(*access)
	if err != nil {
		return nil, err
	}
	s.kubeClients[*access] = client
	return client, nil
}

// HasKubernetes reports whether Kubernetes has, or will have once the values are known, a client
// to return. It reads no file.
func (s *Set) HasKubernetes(own types.Object) bool {
	return s == nil || !own.IsNull() || !s.kubernetes.IsNull() || s.kubeconfigPath != ""
}
