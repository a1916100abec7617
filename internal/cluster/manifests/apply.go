package manifests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
)

// Set is the objects of some entries, in the order in which they are applied.
type Set struct {
	entries []Entry
	objects []object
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

// Load fetches and reads all the entries, so that a bad one is found before any is applied. The
// inventory has the other entries' objects.
func Load(ctx context.Context, entries []Entry, inventory Inventory) (*Set, error) {
	s := &Set{entries: entries}
	for _, e := range entries {
		objects, err := e.load(ctx)
		if err != nil {
			return nil, err
		}
		s.objects = append(s.objects, objects...)
	}
	slices.SortStableFunc(s.objects, func(a, b object) int { return cmp.Compare(a.stage(), b.stage()) })
	return s, checkDistinct(s.objects, inventory.without(entries))
}

// Apply applies the set. Its entries leave the inventory first, and are recorded again if all went well.
func (s *Set) Apply(ctx context.Context, client *kube.Client, inventory Inventory) error {
	for _, e := range s.entries {
		delete(inventory, e.Name)
	}
	r := &applyRun{api: newAPI(client), todo: s.objects, restartsDue: map[string]map[string]string{}, failingSince: map[Ref]time.Time{}}
	err := wait.Until(ctx, r.round)
	if _, explained := errors.AsType[*problem.Problem](err); !explained && errors.Is(err, context.DeadlineExceeded) && r.lastFailure != nil {
		return problem.At(r.lastFailure.Attribute, r.lastFailure.Summary, "The wait ended (%w). %s", err, r.lastFailure.Detail)
	} else if err != nil {
		return err
	}
	if err := s.mountCAs(ctx, client); err != nil {
		return err
	}
	s.RecordIn(inventory)
	return nil
}

// RecordIn lists the set's objects in the inventory, as if they had been applied.
func (s *Set) RecordIn(inventory Inventory) {
	for _, e := range s.entries {
		inventory[e.Name] = []Ref{}
	}
	for _, o := range s.objects {
		inventory[o.entry] = append(inventory[o.entry], o.ref())
	}
}

type applyRun struct {
	api
	todo []object
	// restartsDue holds the Secrets' restart marks, by namespace and name.
	restartsDue map[string]map[string]string
	// failingSince is when an object first met an error that is waited out for a limited time.
	failingSince map[Ref]time.Time
	lastFailure  *problem.Problem
}

// round tries all that is left. An object that must wait holds up no other, since one of those
// may be what it waits for: a webhook's pods need the CNI.
func (r *applyRun) round(ctx context.Context) (bool, error) {
	todo := r.todo
	r.todo = nil
	split := len(todo)
	if i := slices.IndexFunc(todo, func(o object) bool { return o.stage() > settings }); i >= 0 {
		split = i
	}
	// Restarts come before the workloads, so that new ones start only once. They also come after a
	// failure, since the Secrets before it have changed.
	if err := errors.Join(r.writeAll(ctx, todo[:split]), r.restartAll(ctx)); err != nil {
		return false, err
	}
	err := r.writeAll(ctx, todo[split:])
	return len(r.todo) == 0 && len(r.restartsDue) == 0, err
}

func (r *applyRun) writeAll(ctx context.Context, objects []object) error {
	for i, o := range objects {
		mark, err := r.write(ctx, o)
		ref := o.ref()
		if mark != "" {
			if r.restartsDue[ref.namespace()] == nil {
				r.restartsDue[ref.namespace()] = map[string]string{}
			}
			r.restartsDue[ref.namespace()][ref.Name] = mark
		}
		if err == nil {
			continue
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		retryFor, advice := retryPolicy(o, err)
		failure := problem.At(attribute(o.entry), fmt.Sprintf("%s could not be applied", ref), "%s\n\n%s", o.redact(err.Error()), advice)
		if retryFor == untilTimeout {
			delete(r.failingSince, ref)
		} else if r.failingSince[ref] = cmp.Or(r.failingSince[ref], time.Now()); time.Since(r.failingSince[ref]) >= retryFor {
			return failure
		}
		if len(r.todo) == 0 {
			r.lastFailure = failure
		}
		if unanswered(err) { // The rest would fare no better, and must keep their order.
			r.todo = append(r.todo, objects[i:]...)
			return nil
		}
		r.todo = append(r.todo, o)
	}
	return nil
}

func (r *applyRun) restartAll(ctx context.Context) error {
	for namespace, marks := range r.restartsDue {
		err := r.restart(ctx, namespace, marks)
		if err == nil {
			delete(r.restartsDue, namespace)
			continue
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.lastFailure = problem.At("manifests", "The pods that use a changed Secret were not restarted",
			"In the namespace %s: %w\n\nMend that and apply again, which restarts them.", namespace, err)
		if !kube.IsUnavailable(err) {
			return r.lastFailure
		}
	}
	return nil
}

const (
	untilTimeout = time.Duration(math.MaxInt64)
	// An operator may have to start before it makes its definitions or namespaces. A typo should not cost the whole timeout.
	operatorWait = 5 * time.Minute
	// The API server's caches lag behind a changed definition or a new ServiceAccount.
	cacheWait = 10 * time.Second
)

// retryPolicy says for how long an error is waited out, and what to do if it stays.
func retryPolicy(o object, err error) (retryFor time.Duration, advice string) {
	message := err.Error()
	switch {
	case meta.IsNoMatchError(err):
		if advice = "Correct its apiVersion and kind, or add the manifest that defines them."; o.stage() != custom {
			return 0, advice
		}
		return operatorWait, advice
	case apierrors.IsNotFound(err):
		return operatorWait, "Add the Namespace to the manifests, or correct its name."
	// An object that does not fit its schema is answered with 500, like a server in trouble.
	case strings.Contains(message, "failed to create typed patch object"):
		if advice = "Correct that field in the manifest."; o.stage() == custom {
			return cacheWait, advice
		}
		return 0, advice
	case strings.Contains(message, "failed calling webhook"):
		return untilTimeout, "See why the webhook's pods do not run, and apply again."
	case kube.IsUnavailable(err) || apierrors.IsConflict(err):
		return untilTimeout, "Check that the control plane is up, and apply again."
	case apierrors.IsForbidden(err):
		return cacheWait, "The kubeconfig's user needs get, create and patch on it, and the cluster's policies must admit it."
	case apierrors.IsInvalid(err):
		return 0, "Correct the manifest. If the field cannot change, delete the object with kubectl and apply again."
	}
	return 0, "Correct that, and apply again."
}

func unanswered(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return !answered && kube.IsUnavailable(err)
}
