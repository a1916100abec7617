package kubeadm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	proxy "k8s.io/kube-proxy/config/v1alpha1"
	kubelet "k8s.io/kubelet/config/v1beta1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"

	"terraform-provider-pve/internal/base/input"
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

// findings are what is wrong with one document, each as a sentence that starts with the field.
type findings struct{ faults, unknownKeys []string }

func (f *findings) fault(at, format string, args ...any) {
	f.faults = append(f.faults, at+" "+fmt.Sprintf(format, args...)+".")
}

// walk compares a value with its type. A null fits all, since it removes what we would have set.
func (f *findings) walk(at, typeName string, value any) {
	if value == nil {
		return
	}
	list, isList := value.([]any)
	mapping, isMapping := value.(map[string]any)
	itemType, wantsList := strings.CutPrefix(typeName, "[]")
	valueType, wantsMap := strings.CutPrefix(typeName, "map[string]")
	fields, wantsStruct := structs()[typeName]
	switch {
	case wantsList && isList:
		for i, item := range list {
			f.walk(fmt.Sprintf("%s[%d]", at, i), itemType, item)
		}
	case wantsMap && isMapping:
		for _, key := range slices.Sorted(maps.Keys(mapping)) {
			f.walk(fmt.Sprintf("%s[%.60q]", at, key), valueType, mapping[key])
		}
	case wantsStruct && isMapping:
		for _, key := range slices.Sorted(maps.Keys(mapping)) {
			if fields[key] != "" {
				f.walk(at+"."+key, fields[key], mapping[key])
			} else if mapping[key] != nil {
				f.unknownKeys = append(f.unknownKeys, fmt.Sprintf("%s has no key %.60q. %s", at, key, advice(typeName, key)))
			}
		}
		f.checkValues(at, typeName, mapping)
	case !fitsScalar(typeName, value):
		f.fault(at, "must be %s", describe(typeName))
	}
}

func fitsScalar(typeName string, value any) bool {
	switch value := value.(type) {
	case bool:
		return typeName == "bool" || typeName == "any"
	case string:
		_, err := time.ParseDuration(value)
		return typeName == "string" || typeName == "any" || typeName == "duration" && err == nil
	case float64:
		if limits, isInteger := integers[typeName]; isInteger {
			return value == math.Trunc(value) && limits[0] <= value && value <= limits[1]
		}
		return typeName == "any" || strings.HasPrefix(typeName, "float")
	}
	return typeName == "any"
}

var integers = map[string][2]float64{
	"int32": {math.MinInt32, math.MaxInt32}, "uint32": {0, math.MaxUint32}, "int64": {math.MinInt64, math.MaxInt64},
}

func describe(typeName string) string {
	_, isInteger := integers[typeName]
	switch {
	case typeName == "[]Arg":
		return `a list, as in [{name: FLAG, value: "TEXT"}]. The mapping of flags to values was v1beta3's form`
	case strings.HasPrefix(typeName, "[]"):
		return "a list, each item " + describe(typeName[2:])
	case strings.HasPrefix(typeName, "map["):
		return "a mapping, each value " + describe(strings.TrimPrefix(typeName, "map[string]"))
	case typeName == "string":
		return "a text (put a number, true or false in quotes)"
	case typeName == "bool":
		return "true or false, without quotes"
	case typeName == "duration":
		return `a duration with its unit, such as "90s" or "8760h"`
	case typeName == "any":
		return "a single value"
	case isInteger:
		return fmt.Sprintf("a whole number without quotes, within Go's %s", typeName)
	case strings.HasPrefix(typeName, "float"):
		return "a number without quotes"
	}
	return "a mapping with keys such as " + someKeys(typeName)
}

func keysOf(typeName string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(structs()[typeName])), func(key string) bool { return key == "kind" || key == "apiVersion" })
}

func someKeys(typeName string) string {
	keys := keysOf(typeName)
	return strings.Join(keys[:min(len(keys), 8)], ", ")
}

// movedKeys are those of v1beta3, which most examples still show.
var movedKeys = map[string]string{
	"APIServer.timeoutForControlPlane": "timeouts.controlPlaneComponentHealthCheck of InitConfiguration and JoinConfiguration",
	"Discovery.timeout":                "timeouts.discovery",
}

// advice says where a key that a struct lacks belongs, or which one was meant.
func advice(typeName, key string) string {
	if moved := movedKeys[typeName+"."+key]; moved != "" {
		return "In v1beta4 it is " + moved + "."
	}
	if typeName == "Arg" {
		return `Write each flag as {name: FLAG, value: "TEXT"}.`
	}
	fields := structs()[typeName]
	for _, parent := range keysOf(typeName) {
		if structs()[fields[parent]][key] != "" {
			return "It belongs under a key such as " + parent + ": check the indentation."
		}
	}
	if slices.Contains(kinds, typeName) {
		if i := slices.IndexFunc(kinds, func(kind string) bool { return structs()[kind][key] != "" }); i >= 0 {
			return "It belongs in a " + kinds[i] + "."
		}
	}
	if meant := input.Suggest(key, keysOf(typeName)); meant != "" {
		return "Did you mean " + meant + "?"
	}
	return "Remove it. There are keys such as " + someKeys(typeName) + "."
}
