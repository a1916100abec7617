package manifests

import (
	"errors"
	"math"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"terraform-provider-pve/internal/client/kube"
)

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
