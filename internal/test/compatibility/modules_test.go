package compatibility

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/provider/function/hclvalue"
)

// addModules adds the variables and outputs of each module directly below root.
func (s surface) addModules(t *testing.T, root string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(root, "*", "*.tf"))
	must(t, err)
	for _, name := range files {
		text, err := os.ReadFile(name)
		must(t, err)
		file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		module := filepath.Base(filepath.Dir(name))
		s["variable."+module], s["output."+module] = entry{Type: "block"}, entry{Type: "block"}
		for _, block := range file.Body.(*hclsyntax.Body).Blocks {
			switch block.Type {
			case "variable":
				s.addVariable(t, "variable."+module+"."+block.Labels[0], block.Body.Attributes)
			case "output":
				s["output."+module+"."+block.Labels[0]] = entry{Type: "output", Computed: true, Sensitive: isTrue(block.Body.Attributes["sensitive"])}
			}
		}
	}
}

func isTrue(argument *hclsyntax.Attribute) bool {
	if argument == nil {
		return false
	}
	value, _ := argument.Expr.Value(nil)
	return value.RawEquals(cty.True)
}

func (s surface) addVariable(t *testing.T, path string, arguments hclsyntax.Attributes) {
	t.Helper()
	if arguments["type"] == nil || arguments["description"] == nil {
		t.Fatalf("%s needs a type and a description", path)
	}
	typ, _, diags := typeexpr.TypeConstraintWithDefaults(arguments["type"].Expr)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	if typ == cty.DynamicPseudoType {
		typ = decodedType(t, path[strings.LastIndex(path, ".")+1:])
	}
	optional := arguments["default"] != nil
	s.addConstraint(path, typ, entry{Required: !optional, Optional: optional, Sensitive: isTrue(arguments["sensitive"])})
}

// decodedType is the type of a variable that the provider decodes.
func decodedType(t *testing.T, name string) cty.Type {
	t.Helper()
	for _, f := range slices.Concat(
		hclvalue.Fields(reflect.TypeFor[layout.Inputs]()), hclvalue.Fields(reflect.TypeFor[layout.AddonInputs]()), hclvalue.Fields(reflect.TypeFor[layout.TalosInputs]()),
	) {
		if f.Key == name {
			return constraintOf(f.Type)
		}
	}
	t.Fatalf("the variable %s has neither a type nor a decoder", name)
	return cty.NilType
}

func constraintOf(t reflect.Type) cty.Type {
	switch t = hclvalue.Inner(t); {
	case t == reflect.TypeFor[input.Set]():
		return cty.Set(cty.String)
	case t.Kind() == reflect.Slice:
		return cty.List(constraintOf(t.Elem()))
	case t.Kind() == reflect.Map:
		return cty.Map(constraintOf(t.Elem()))
	case t.Kind() == reflect.Struct:
		attributes, optional := map[string]cty.Type{}, []string{}
		for _, f := range hclvalue.Fields(t) {
			if attributes[f.Key] = constraintOf(f.Type); !f.Required {
				optional = append(optional, f.Key)
			}
		}
		return cty.ObjectWithOptionalAttrs(attributes, optional)
	}
	return map[reflect.Kind]cty.Type{reflect.String: cty.String, reflect.Bool: cty.Bool, reflect.Int: cty.Number, reflect.Float64: cty.Number}[t.Kind()]
}

func (s surface) addConstraint(path string, typ cty.Type, e entry) {
	within := func(kind string) {
		e.Type += kind + " of "
		s.addConstraint(path, typ.ElementType(), e)
	}
	switch {
	case typ.IsListType():
		within("list")
	case typ.IsSetType():
		within("set")
	case typ.IsMapType():
		within("map")
	case typ.IsObjectType():
		e.Type += "object"
		s[path] = e
		for name, member := range typ.AttributeTypes() {
			optional := typ.AttributeOptional(name)
			s.addConstraint(path+"."+name, member, entry{Required: !optional, Optional: optional})
		}
	default:
		e.Type += typeexpr.TypeString(typ)
		s[path] = e
	}
}

func TestAModuleIsReadDownToItsObjectsAttributes(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "m"), 0o755))
	must(t, os.WriteFile(filepath.Join(root, "m", "main.tf"), []byte(`
variable "pools" {
  description = "Pools."
  type        = map(object({ count = number, tags = optional(set(string), []) }))
  default     = {}
}
output "key" {
  value     = 1
  sensitive = true
}`), 0o600))
	got := surface{}
	got.addModules(t, root)
	for path, want := range (surface{
		"variable.m.pools":       {Type: "map of object", Optional: true},
		"variable.m.pools.count": {Type: "number", Required: true},
		"variable.m.pools.tags":  {Type: "set of string", Optional: true},
		"output.m.key":           {Type: "output", Computed: true, Sensitive: true},
	}) {
		if got[path] != want {
			t.Errorf("%s is %+v, want %+v", path, got[path], want)
		}
	}
}
