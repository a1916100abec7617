package provider

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-pve/internal/provider"
)

func publishedSchema(t *testing.T) *tfprotov6.GetProviderSchemaResponse {
	t.Helper()
	schema, err := providerserver.NewProtocol6(provider.New("test")())().GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	if err != nil || len(schema.Diagnostics) > 0 || len(schema.ResourceSchemas) == 0 {
		t.Fatalf("the schema: %v, %v", err, schema)
	}
	return schema
}

func wantDescription(t *testing.T, name, description string) {
	t.Helper()
	if !strings.HasSuffix(description, ".") {
		t.Errorf("%s needs a description that ends with a full stop, and has %q", name, description)
	}
}

func wantDescribedAttributes(t *testing.T, parent string, attributes []*tfprotov6.SchemaAttribute) {
	t.Helper()
	for _, a := range attributes {
		name := parent + "." + a.Name
		if a.Name != "timeouts" { // The library describes only what is inside it.
			wantDescription(t, name, a.Description)
		}
		if a.NestedType != nil {
			wantDescribedAttributes(t, name, a.NestedType.Attributes)
		}
	}
}

func TestEverythingInTheReferenceIsDescribed(t *testing.T) {
	t.Parallel()
	schema := publishedSchema(t)
	for _, group := range []map[string]*tfprotov6.Schema{{"provider": schema.Provider}, schema.ResourceSchemas, schema.DataSourceSchemas} {
		for name, s := range group {
			wantDescription(t, name, s.Block.Description)
			wantDescribedAttributes(t, name, s.Block.Attributes)
		}
	}
	for name, function := range schema.Functions {
		wantDescription(t, name, function.Description)
		for _, parameter := range function.Parameters {
			wantDescription(t, name+"."+parameter.Name, parameter.Description)
		}
	}
}

func TestEverythingInTheReferenceHasAnExample(t *testing.T) {
	t.Parallel()
	want := func(file, use string) {
		if text, err := os.ReadFile(filepath.Join(sourceRoot, "examples", file)); !strings.Contains(string(text), use) {
			t.Errorf("examples/%s must show %q: %v", file, use, err)
		}
	}
	schema := publishedSchema(t)
	want("provider/provider.tf", `provider "pve"`)
	for name := range schema.DataSourceSchemas {
		want("data-sources/"+name+"/data-source.tf", `data "`+name+`"`)
	}
	for name := range schema.Functions {
		want("functions/"+name+"/function.tf", "provider::pve::"+name+"(")
	}
	for _, create := range provider.New("test")().Resources(t.Context()) {
		var meta resource.MetadataResponse
		r := create()
		r.Metadata(t.Context(), resource.MetadataRequest{ProviderTypeName: "pve"}, &meta)
		want("resources/"+meta.TypeName+"/resource.tf", `resource "`+meta.TypeName+`"`)
		if _, imports := r.(resource.ResourceWithImportState); imports {
			want("resources/"+meta.TypeName+"/import.sh", meta.TypeName+".")
		}
	}
}
