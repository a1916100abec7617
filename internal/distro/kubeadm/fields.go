package kubeadm

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	proxy "k8s.io/kube-proxy/config/v1alpha1"
	kubelet "k8s.io/kubelet/config/v1beta1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
)

// newestMinor is the Kubernetes release that go.mod takes the types from. None since 1.31 has removed
// a field, so they serve for all.
const newestMinor = 37

// fieldTypes holds, for each struct by its name, its keys and their types as Go spells them.
type fieldTypes map[string]map[string]string

var structs = sync.OnceValue(func() fieldTypes {
	all := fieldTypes{}
	for _, document := range []reflect.Type{
		reflect.TypeFor[v1beta4.InitConfiguration](), reflect.TypeFor[v1beta4.JoinConfiguration](), reflect.TypeFor[v1beta4.ClusterConfiguration](),
		reflect.TypeFor[kubelet.KubeletConfiguration](), reflect.TypeFor[proxy.KubeProxyConfiguration](),
	} {
		all.addType(document)
	}
	return all
})

// addType names a type, and adds the structs within it.
func (all fieldTypes) addType(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[metav1.Duration]():
		return "duration"
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return "any"
	case t.Kind() == reflect.Pointer:
		return all.addType(t.Elem())
	case t.Kind() == reflect.Slice:
		return "[]" + all.addType(t.Elem())
	case t.Kind() == reflect.Map:
		return "map[string]" + all.addType(t.Elem())
	case t.Kind() != reflect.Struct:
		return t.Kind().String()
	case all[t.Name()] == nil:
		all[t.Name()] = map[string]string{}
		maps.Copy(all[t.Name()], all.keys(t))
	}
	return t.Name()
}

func (all fieldTypes) keys(t reflect.Type) map[string]string {
	keys := map[string]string{}
	for field := range t.Fields() {
		switch key, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case key == "" && field.Anonymous:
			maps.Copy(keys, all.keys(field.Type))
		case key != "-":
			keys[cmp.Or(key, field.Name)] = all.addType(field.Type)
		}
	}
	return keys
}
