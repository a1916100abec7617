package manifests

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
)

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
	if live == nil || !slices.ContainsFunc(live.GetManagedFields(), managedByUs) {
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

func managedByUs(m metav1.ManagedFieldsEntry) bool { return m.Manager == kube.FieldManager }

// restartDue marks a Secret whose pods have yet to be restarted. It is written together with the
// new data, so no interruption comes between the two. Its value is random: a digest would let
// those who may read workloads test guesses at the Secret.
const restartDue = "terraform-provider-pve/restart-due.v1"

// normalizeSecret moves stringData into data. Server-side apply never removes a key that came as stringData.
func (o object) normalizeSecret() error {
	data := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		if o.Object[field] == nil {
			continue
		}
		values, _, err := unstructured.NestedStringMap(o.Object, field)
		if err != nil {
			return fmt.Errorf("needs a map of strings as its %s. Put quotes around numbers and words such as yes", field)
		}
		for key, value := range values {
			plain := []byte(value)
			if field == "data" {
				if plain, err = base64.StdEncoding.DecodeString(value); err != nil {
					return errors.New("has a value in data that is not base64. Encode it, or move it to stringData")
				}
			}
			data[key] = base64.StdEncoding.EncodeToString(plain)
		}
	}
	delete(o.Object, "stringData")
	return unstructured.SetNestedStringMap(o.Object, data, "data")
}

func dataOf(secret *unstructured.Unstructured) map[string]string {
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	return data
}

// redact takes a Secret's values out of what the API server or a webhook said about it.
func (o object) redact(message string) string {
	if !o.ref().isSecret() {
		return message
	}
	var values []string
	for _, encoded := range dataOf(o.Unstructured) {
		if plain, _ := base64.StdEncoding.DecodeString(encoded); len(plain) > 3 {
			values = append(values, encoded, string(plain))
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		message = strings.ReplaceAll(message, value, "(sensitive)")
	}
	return message
}

// markIfChanged returns the Secret to apply, with restartDue if its data will change or a restart is still owed.
func markIfChanged(ctx context.Context, kind *kube.Kind, o object) (object, error) {
	live, err := kind.Get(ctx, o.GetName())
	if err != nil {
		return o, err
	}
	mark := rand.Text()
	if live != nil {
		// Only the server knows which keys are other managers' and will stay.
		next, err := kind.Apply(ctx, o.Unstructured, kube.ApplyOptions{Force: true, DryRun: true})
		if err != nil {
			return o, err
		}
		if maps.Equal(dataOf(live), dataOf(next)) {
			mark = live.GetAnnotations()[restartDue]
		}
	}
	if mark == "" {
		return o, nil
	}
	marked := object{o.DeepCopy(), o.entry}
	if value, _, _ := unstructured.NestedFieldNoCopy(marked.Object, "metadata", "annotations"); value == nil {
		unstructured.RemoveNestedField(marked.Object, "metadata", "annotations")
	}
	if unstructured.SetNestedField(marked.Object, mark, "metadata", "annotations", restartDue) != nil {
		return o, errors.New("its metadata.annotations is not a map")
	}
	return marked, nil
}
