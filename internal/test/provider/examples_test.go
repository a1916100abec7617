package provider

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsimple"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-pve/internal/provider"
)

const (
	sourceRoot      = "../../.."
	identityExample = "import-by-identity.tf"
	idExample       = "import-by-string-id.tf"
)

func TestEveryImportCommandHasItsBlock(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob(filepath.Join(sourceRoot, "examples", "resources", "*", "import.sh"))
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found %d commands: %v", len(scripts), err)
	}
	command := regexp.MustCompile(`(?m)^\w+ import '?([^' ]+)'? (\S+)$`)
	for _, script := range scripts {
		text, _ := os.ReadFile(script)
		block, err := os.ReadFile(filepath.Join(filepath.Dir(script), idExample))
		if m := command.FindSubmatch(text); m == nil || string(block) != fmt.Sprintf("import {\n  to = %s\n  id = %q\n}\n", m[1], m[2]) {
			t.Errorf("the block beside %s is not its first command's: %q, %v", script, block, err)
		}
	}
}

func TestEveryIdentityHasAnExampleThatFitsIt(t *testing.T) {
	t.Parallel()
	identities, err := providerserver.NewProtocol6(provider.New("test")())().GetResourceIdentitySchemas(t.Context(), &tfprotov6.GetResourceIdentitySchemasRequest{})
	if err != nil || len(identities.IdentitySchemas) == 0 {
		t.Fatalf("the identities: %v, %v", err, identities)
	}
	for name, identity := range identities.IdentitySchemas {
		var example struct {
			Imports []struct {
				To       hcl.Expression    `hcl:"to"`
				Identity map[string]string `hcl:"identity"`
			} `hcl:"import,block"`
		}
		text, err := os.ReadFile(filepath.Join(sourceRoot, "examples", "resources", name, identityExample))
		if err == nil {
			err = hclsimple.Decode(name+".hcl", text, nil, &example)
		}
		if err != nil || len(example.Imports) == 0 {
			t.Errorf("%s has no example of an import by identity: %v", name, err)
		}
		for _, block := range example.Imports {
			for _, a := range identity.IdentityAttributes {
				if _, given := block.Identity[a.Name]; a.RequiredForImport && !given {
					t.Errorf("the example of %s lacks %s", name, a.Name)
				}
				delete(block.Identity, a.Name)
			}
			if to, _ := hcl.AbsTraversalForExpr(block.To); len(to) == 0 || to.RootName() != name || len(block.Identity) > 0 {
				t.Errorf("the example of %s names another resource, or the unknown %v", name, block.Identity)
			}
		}
	}
}
