package manifests

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	yaml "go.yaml.in/yaml/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"terraform-provider-pve/internal/base/yamltext"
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

var (
	errorLine   = regexp.MustCompile(`^yaml: (line \d+):`)
	apiVersion  = regexp.MustCompile(`^([a-z0-9][-.a-z0-9]*/)?[a-z0-9][-a-z0-9]*$`)
	pathSegment = regexp.MustCompile(`^[^/%]*[^/%.][^/%]*$`)

	errJoined = errors.New(`repeats a top-level key. Put a line "---" between two objects`)
)

// document refuses two objects that lack a separator, of which YAML would keep the last.
type document struct{ value any }

func (d *document) UnmarshalYAML(unmarshal func(any) error) error {
	if err := unmarshal(&d.value); err != nil {
		return err
	}
	var keys yaml.MapSlice
	if distinct, ok := d.value.(map[any]any); ok && unmarshal(&keys) == nil && len(keys) > len(distinct) {
		return errJoined
	}
	return nil
}

// parse never passes on a library's message, which may quote a Secret.
func parse(entry, text string) ([]object, error) {
	var objects []object
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for number := 1; ; number++ {
		var d document
		err := decoder.Decode(&d)
		switch {
		case errors.Is(err, io.EOF):
			return objects, nil
		case errors.Is(err, errJoined):
			return nil, fmt.Errorf("document %d %w", number, err)
		case err != nil:
			where := fmt.Sprintf("in document %d", number)
			if line := errorLine.FindStringSubmatch(err.Error()); line != nil {
				where = "near " + line[1]
			}
			return nil, fmt.Errorf("it is not valid YAML %s.%s Look for wrong indentation, a tab, or a value that needs quotes", where, yamltext.PasteHint(text))
		case d.value == nil:
			continue
		}
		var fields map[string]any
		if again, err := yaml.Marshal(d.value); err != nil || utilyaml.Unmarshal(again, &fields) != nil {
			return nil, fmt.Errorf("document %d is not a Kubernetes object. Give YAML or JSON objects with apiVersion, kind and metadata, and not a file's name", number)
		}
		if objects, err = appendObjects(objects, object{&unstructured.Unstructured{Object: fields}, entry}); err != nil {
			return nil, fmt.Errorf("document %d %w", number, err)
		}
		if len(objects) > MaxObjects {
			return nil, fmt.Errorf("it has more than %d objects. Split it into several entries", MaxObjects)
		}
	}
}

func appendObjects(objects []object, o object) ([]object, error) {
	if o.IsList() && strings.HasSuffix(o.GetKind(), "List") {
		var refusal error
		err := o.EachListItem(func(item runtime.Object) error {
			if u, ok := item.(*unstructured.Unstructured); ok {
				objects, refusal = appendObjects(objects, object{u, o.entry})
			}
			return refusal
		})
		if err != nil && refusal == nil {
			return nil, errors.New("lists an item that is not an object")
		}
		return objects, refusal
	}
	namespace, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", "namespace")
	switch {
	case !apiVersion.MatchString(o.GetAPIVersion()) || o.GetKind() == "":
		return nil, errors.New("needs an apiVersion, such as apps/v1, and a kind")
	case !pathSegment.MatchString(o.GetName()):
		return nil, errors.New("needs a metadata.name that is a string without / or %")
	case namespace != nil && namespace != "" && !pathSegment.MatchString(o.GetNamespace()):
		return nil, errors.New("needs a metadata.namespace that is a string without / or %")
	}
	// What kubectl get adds would tie the object to the cluster that it was exported from.
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	if o.ref().isSecret() {
		if err := o.normalizeSecret(); err != nil {
			return nil, fmt.Errorf("(%s) %w", o.ref(), err)
		}
	}
	return append(objects, o), nil
}
