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

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform-provider-pve/internal/client/kube"
)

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
