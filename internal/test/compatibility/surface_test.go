package compatibility

import (
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/provider"
)

// surface is every name that a configuration may use, by a path such as resource.pve_pool.name.
type surface map[string]entry

type entry struct {
	// Type leaves out an object's attributes, which are entries of their own.
	Type      string `json:"type"`
	Version   int64  `json:"version,omitempty"`
	Required  bool   `json:"required,omitempty"`
	Optional  bool   `json:"optional,omitempty"`
	Computed  bool   `json:"computed,omitempty"`
	Sensitive bool   `json:"sensitive,omitempty"`
	WriteOnly bool   `json:"write_only,omitempty"`
}

func newServer() tfprotov6.ProviderServer {
	return providerserver.NewProtocol6(provider.New("test")())()
}

func schemas(t *testing.T) (*tfprotov6.GetProviderSchemaResponse, map[string]*tfprotov6.ResourceIdentitySchema) {
	t.Helper()
	server := newServer()
	schema, err := server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	must(t, err)
	identities, err := server.GetResourceIdentitySchemas(t.Context(), &tfprotov6.GetResourceIdentitySchemasRequest{})
	must(t, err)
	wantNone(t, append(schema.Diagnostics, identities.Diagnostics...))
	return schema, identities.IdentitySchemas
}

func wantNone(t *testing.T, diagnostics []*tfprotov6.Diagnostic) {
	t.Helper()
	for _, d := range diagnostics {
		t.Errorf("%s: %s", d.Summary, d.Detail)
	}
	if len(diagnostics) > 0 {
		t.FailNow()
	}
}

func currentSurface(t *testing.T) surface {
	t.Helper()
	schema, identities := schemas(t)
	s := surface{}
	for prefix, group := range map[string]map[string]*tfprotov6.Schema{
		"provider.": {"pve": schema.Provider}, "resource.": schema.ResourceSchemas, "data.": schema.DataSourceSchemas,
	} {
		for name, each := range group {
			if len(each.Block.BlockTypes) > 0 {
				t.Fatalf("%s has nested blocks, which this test does not compare", name)
			}
			s[prefix+name] = entry{Type: "block", Version: each.Version}
			s.addAttributes(prefix+name, each.Block.Attributes)
		}
	}
	for name, identity := range identities {
		s["identity."+name] = entry{Type: "block", Version: identity.Version}
		for _, a := range identity.IdentityAttributes {
			s.addTyped("identity."+name+"."+a.Name, a.Type, entry{Required: a.RequiredForImport, Optional: a.OptionalForImport})
		}
	}
	for name, function := range schema.Functions {
		s.addFunction("function."+name, function)
	}
	s.addModules(t, "../../../modules")
	return s
}

var nestings = map[tfprotov6.SchemaObjectNestingMode]string{
	tfprotov6.SchemaObjectNestingModeList: "list of ", tfprotov6.SchemaObjectNestingModeSet: "set of ", tfprotov6.SchemaObjectNestingModeMap: "map of ",
}

func (s surface) addAttributes(parent string, attributes []*tfprotov6.SchemaAttribute) {
	for _, a := range attributes {
		path := parent + "." + a.Name
		e := entry{Required: a.Required, Optional: a.Optional, Computed: a.Computed, Sensitive: a.Sensitive, WriteOnly: a.WriteOnly}
		if a.NestedType == nil {
			s.addTyped(path, a.Type, e)
			continue
		}
		e.Type = nestings[a.NestedType.Nesting] + "object"
		s[path] = e
		s.addAttributes(path, a.NestedType.Attributes)
	}
}

func (s surface) addFunction(path string, function *tfprotov6.Function) {
	s[path] = entry{Type: "function"}
	for i, p := range function.Parameters { // Callers know them by place alone.
		s.addTyped(path+"."+strconv.Itoa(i), p.Type, entry{Required: !p.AllowNullValue, Optional: p.AllowNullValue})
	}
	s[path+".arguments"] = entry{Type: strconv.Itoa(len(function.Parameters))}
	if p := function.VariadicParameter; p != nil {
		s.addTyped(path+".variadic", p.Type, entry{Optional: true})
	}
	s.addTyped(path+".result", function.Return.Type, entry{Computed: true})
}

func (s surface) addTyped(path string, typ tftypes.Type, e entry) {
	within := func(kind string, element tftypes.Type) {
		e.Type += kind + " of "
		s.addTyped(path, element, e)
	}
	switch typ := typ.(type) {
	case tftypes.List:
		within("list", typ.ElementType)
	case tftypes.Set:
		within("set", typ.ElementType)
	case tftypes.Map:
		within("map", typ.ElementType)
	case tftypes.Object:
		e.Type += "object"
		s[path] = e
		for name, member := range typ.AttributeTypes { // Whoever writes such an object must give all of it.
			s.addTyped(path+"."+name, member, entry{Required: e.Required || e.Optional, Computed: e.Computed})
		}
	default:
		e.Type += strings.ToLower(strings.TrimPrefix(typ.String(), "tftypes."))
		s[path] = e
	}
}
