package manifests

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
)

// write applies one object, and returns its restartDue mark if it has one.
func (a api) write(ctx context.Context, o object) (string, error) {
	kind, err := a.kindOf(ctx, o.ref())
	if err == nil && o.ref().isSecret() {
		o, err = markIfChanged(ctx, kind, o)
	}
	if err != nil {
		return "", err
	}
	result, err := kind.Apply(ctx, o.Unstructured, kube.ApplyOptions{})
	if conflict := err; apierrors.HasStatusCause(conflict, metav1.CauseTypeFieldManagerConflict) {
		if result, err = kind.Apply(ctx, o.Unstructured, kube.ApplyOptions{Force: true}); err == nil {
			problem.Warn(ctx, problem.At(attribute(o.entry), fmt.Sprintf("Another manager's changes to %s were overwritten", o.ref()),
				"%s\n\nIf Helm or GitOps is to manage this object, take it out of the entry, for example with omit.", o.redact(conflict.Error())))
		}
	}
	if apierrors.IsInvalid(err) && o.GroupVersionKind().GroupKind().String() == "StorageClass.storage.k8s.io" {
		return "", replaceClass(ctx, kind, o, err)
	}
	if err != nil || !o.ref().isSecret() {
		return "", err
	}
	return result.GetAnnotations()[restartDue], nil
}

// replaceClass makes our own StorageClass anew, as hardly any of its fields can change. Volumes
// and claims keep what they were made with, so nothing is lost.
func replaceClass(ctx context.Context, kind *kube.Kind, o object, refusal error) error {
	live, err := kind.Get(ctx, o.GetName())
	if err != nil {
		return err
	}
	ours := func(m metav1.ManagedFieldsEntry) bool { return m.Manager == kube.FieldManager }
	if live == nil || !slices.ContainsFunc(live.GetManagedFields(), ours) {
		return refusal
	}
	// The old class stays unless the new one is valid. Under another name it is judged as a new one.
	trial := o.DeepCopy()
	trial.SetName(fmt.Sprintf("%.200s%s", o.GetName(), "trial"))
	if _, err := kind.Apply(ctx, trial, kube.ApplyOptions{DryRun: true, Force: true}); apierrors.IsInvalid(err) {
		return refusal
	} else if err != nil {
		return err
	}
	if err := kind.Delete(ctx, o.GetName()); err != nil {
		return err
	}
	problem.Warn(ctx, problem.At(attribute(o.entry), fmt.Sprintf("%s was made anew", o.ref()),
		"Kubernetes cannot change it in place. Existing volumes keep their old settings."))
	_, err = kind.Apply(ctx, o.Unstructured, kube.ApplyOptions{})
	return err
}
