package provider_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsimple"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-pve/internal/provider"
	"terraform-provider-pve/internal/test/testenv"
)

const (
	sourceRoot      = "../../.."
	identityExample = "import-by-identity.tf"
	idExample       = "import-by-string-id.tf"
)

var variableBlock = regexp.MustCompile(`(?m)^variable "(\w+)"`)

// exampleFolders returns the configuration in each folder of examples/ that has one.
func exampleFolders(t *testing.T) map[string]string {
	t.Helper()
	tree, folders := os.DirFS(sourceRoot), map[string]string{}
	err := fs.WalkDir(tree, "examples", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.Name() == ".terraform":
			err = fs.SkipDir
		case path.Ext(name) == ".tf":
			var text []byte
			text, err = fs.ReadFile(tree, name)
			folders[path.Dir(name)] += string(text)
		}
		return err
	})
	if err != nil || len(folders) == 0 {
		t.Fatalf("found %d examples: %v", len(folders), err)
	}
	return folders
}

// One run serves all: each folder is a module whose variables are unknown, as a root module's are to validate.
func TestEveryExampleIsValid(t *testing.T) {
	t.Parallel()
	talos := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", filepath.Join(talos, "terraform-provider-talos"), "terraform-provider-pve/internal/test/testenv/talosstandin")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	ws := testenv.NewWorkspace(t).CopyFiles("examples", "examples").CopyFiles("modules", "modules")
	ws.AddProvider("talos", "siderolabs/talos", talos)

	folders, root := exampleFolders(t), []string{`variable "unknown" {}`}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		if !strings.Contains(folders[folder], "required_providers") { // The reference leaves it out.
			ws.WriteFile(folder+"/versions.tf", testenv.RequiredProviders)
		}
		// Only a root module may import, and by identity only from Terraform 1.12 on.
		for _, name := range []string{identityExample, idExample} {
			if err := os.RemoveAll(filepath.Join(ws.Dir, folder, name)); err != nil {
				t.Fatal(err)
			}
		}
		root = append(root, fmt.Sprintf("module %q {\nsource = %q", strings.ReplaceAll(folder, "/", "_"), "./"+folder))
		for _, variable := range variableBlock.FindAllStringSubmatch(folders[folder], -1) {
			root = append(root, variable[1]+" = var.unknown")
		}
		root = append(root, "}")
	}
	ws.Write(strings.Join(root, "\n")).Run("get")
	ws.Run("validate").ExpectNoWarnings()
}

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
