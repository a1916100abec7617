package manifests

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"terraform-provider-pve/internal/client/kube"
)

type object struct {
	*unstructured.Unstructured
	entry string
}

// Ref names an object. It is stored in state.
type Ref struct {
	APIVersion string `json:"api_version"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (o object) ref() Ref { return Ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()} }

func (r Ref) String() string { return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

func (r Ref) kind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

func (r Ref) isSecret() bool { return r.APIVersion == "v1" && r.Kind == "Secret" }

func (r Ref) namespace() string { return cmp.Or(r.Namespace, metav1.NamespaceDefault) }

// api is the API server, with a cache of what it has said about kinds.
type api struct {
	client *kube.Client
	kinds  map[Ref]*kube.Kind
}

func newAPI(client *kube.Client) api { return api{client, map[Ref]*kube.Kind{}} }

func (a api) kindOf(ctx context.Context, ref Ref) (kind *kube.Kind, err error) {
	if ref.Name = ""; a.kinds[ref] == nil {
		a.kinds[ref], err = a.client.Kind(ctx, ref.kind(), ref.namespace())
	}
	return a.kinds[ref], err
}

type stage int

// Webhooks follow what serves them, and precede the custom objects that they are to check.
const (
	definitions stage = iota
	settings
	prerequisites
	builtIn
	webhooks
	custom
)

func (o object) stage() stage {
	kind := o.GroupVersionKind()
	switch kind.GroupKind().String() {
	case "Namespace", "CustomResourceDefinition.apiextensions.k8s.io":
		return definitions
	case "Secret", "ConfigMap":
		return settings
	case "ServiceAccount", "LimitRange", "ResourceQuota", "PriorityClass.scheduling.k8s.io", "StorageClass.storage.k8s.io":
		return prerequisites
	}
	switch {
	case kind.Group == "rbac.authorization.k8s.io":
		return prerequisites
	case kind.Group == "admissionregistration.k8s.io" || kind.Group == "apiregistration.k8s.io":
		return webhooks
	case scheme.Scheme.IsGroupRegistered(kind.Group):
		return builtIn
	}
	return custom
}
