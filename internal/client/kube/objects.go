package kube

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Kind reads and writes the objects of one kind, in one namespace if the kind has them.
type Kind struct {
	rest                      rest.Interface
	root, resource, namespace string
}

// Kind asks the API server how it serves a kind. It asks for that group alone, so another group's
// broken server is no obstacle. The error satisfies meta.IsNoMatchError when the kind is not served,
// as a custom one is not until its definition is established.
func (c *Client) Kind(ctx context.Context, kind schema.GroupVersionKind, namespace string) (*Kind, error) {
	k := &Kind{rest: c.CoreV1().RESTClient(), root: "/apis/" + kind.GroupVersion().String()}
	if kind.Group == "" {
		k.root = "/api/" + kind.Version
	}
	var list metav1.APIResourceList
	if err := send(ctx, k.rest.Get().AbsPath(k.root), &list); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			if k.resource = resource.Name; resource.Namespaced {
				k.namespace = namespace
			}
			return k, nil
		}
	}
	return nil, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

func (k *Kind) at(request *rest.Request) *rest.Request {
	return request.AbsPath(k.root).NamespaceIfScoped(k.namespace, k.namespace != "").Resource(k.resource)
}

// Get returns an object, or nil if there is none.
func (k *Kind) Get(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	if err := send(ctx, k.at(k.rest.Get()).Name(name), &object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &object, nil
}

// ApplyOptions change what Apply does.
type ApplyOptions struct{ Force, DryRun bool }

// Apply is a server-side apply under FieldManager. It returns the object as the server then holds it.
func (k *Kind) Apply(ctx context.Context, object *unstructured.Unstructured, options ApplyOptions) (*unstructured.Unstructured, error) {
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	request := k.at(k.rest.Patch(types.ApplyPatchType)).Name(object.GetName()).Body(body).
		Param("fieldManager", FieldManager).Param("force", strconv.FormatBool(options.Force))
	if options.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	var result unstructured.Unstructured
	return &result, send(ctx, request, &result)
}

// Merge sends a JSON merge patch. What it sets survives a later Apply that does not name it.
func (k *Kind) Merge(ctx context.Context, name, patch string) error {
	return k.at(k.rest.Patch(types.MergePatchType)).Name(name).Body([]byte(patch)).Param("fieldManager", FieldManager).Do(ctx).Error()
}

func (k *Kind) Delete(ctx context.Context, name string) error {
	return k.at(k.rest.Delete()).Name(name).Do(ctx).Error()
}

func send[T any](ctx context.Context, request *rest.Request, out *T) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, out)
}
