package kubeenv

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/pvesim/kubesim"
)

// plane is a control plane, and what it held when it was new.
type plane struct {
	*kubesim.Cluster
	objects metadata.Interface
	kinds   []schema.GroupVersionResource
	// original has the resource version of each object.
	original map[types.UID]string
	// emptyAt is etcd's revision when the control plane was last seen empty.
	emptyAt int64
}

type object struct {
	kind schema.GroupVersionResource
	metav1.ObjectMeta
}

func newPlane(ctx context.Context) (*plane, error) {
	cluster, err := kubesim.Start(ctx)
	if err != nil {
		return nil, err
	}
	p := &plane{Cluster: cluster, original: map[types.UID]string{}}
	if err := p.takeStock(ctx); err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return p, nil
}

func (p *plane) takeStock(ctx context.Context) (err error) {
	if p.objects, err = metadata.NewForConfig(p.Config); err != nil {
		return err
	}
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(p.Config).ServerPreferredResources()
	if err != nil {
		return err
	}
	kinds, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return err
	}
	for kind := range kinds {
		if kind.Group != "flowcontrol.apiserver.k8s.io" && kind.Group != "events.k8s.io" {
			p.kinds = append(p.kinds, kind)
		}
	}
	if _, p.emptyAt, err = keysSince(ctx, p.Etcd, 0); err != nil {
		return err
	}
	objects, err := p.added(ctx, p.kinds)
	for _, o := range objects {
		p.original[o.UID] = o.ResourceVersion
	}
	return err
}

// added lists the objects that a new control plane did not have. It fails if one that it had has changed.
func (p *plane) added(ctx context.Context, kinds []schema.GroupVersionResource) ([]object, error) {
	var objects []object
	for _, kind := range kinds {
		list, err := p.objects.Resource(kind).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind.Resource, err)
		}
		for _, item := range list.Items {
			// Every namespace gets this account again as soon as it is deleted.
			automatic := kind.Resource == "serviceaccounts" && item.Name == "default"
			version, original := p.original[item.UID]
			switch {
			case automatic:
			case !original:
				objects = append(objects, object{kind, item.ObjectMeta})
			case version != item.ResourceVersion && kind.Resource != "leases": // The API server renews its own.
				return nil, fmt.Errorf("%s %s has been changed", kind.Resource, item.Name)
			}
		}
	}
	return objects, nil
}

// empty deletes all that a test added. Controllers may make more meanwhile, so it goes round again.
func (p *plane) empty(ctx context.Context) error {
	// Giving up costs only the start of another control plane.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return wait.Until(ctx, func(ctx context.Context) (bool, error) {
		// Listing every kind would cost more than many a test.
		keys, revision, err := keysSince(ctx, p.Etcd, p.emptyAt)
		if err != nil {
			return false, err
		}
		objects, err := p.added(ctx, kindsOf(keys, p.kinds))
		if err != nil {
			return false, err
		}
		for _, o := range objects {
			if err := p.remove(ctx, o); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
				return false, fmt.Errorf("deleting %s %s: %w", o.kind.Resource, o.Name, err)
			}
		}
		if len(objects) == 0 {
			p.emptyAt = revision
		}
		return len(objects) == 0, nil
	})
}

func (p *plane) remove(ctx context.Context, o object) error {
	// A controller that lags would make it again, for the next test to find. The garbage collector
	// shares its cache, so it deletes only what will stay deleted.
	if owner := metav1.GetControllerOf(&o); owner != nil && owner.APIVersion == "apps/v1" && o.DeletionTimestamp == nil {
		return nil
	}
	client := p.objects.Resource(o.kind).Namespace(o.Namespace)
	if len(o.Finalizers) > 0 {
		if _, err := client.Patch(ctx, o.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	err := client.Delete(ctx, o.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil || o.kind.Resource != "namespaces" {
		return err
	}
	// The namespace controller would take five seconds to let it go.
	namespace, err := p.Client.CoreV1().Namespaces().Get(ctx, o.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	namespace.Spec.Finalizers = nil
	_, err = p.Client.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
	return err
}
