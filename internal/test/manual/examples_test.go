package manual

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
)

var variableBlock = regexp.MustCompile(`(?m)^variable "(\w+)"`)

// exampleFolders returns the configuration in each folder of examples/ that has one.
func exampleFolders(t *testing.T) map[string]string {
	t.Helper()
	tree, folders := os.DirFS("../../.."), map[string]string{}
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
	ws := testenv.NewWorkspace(t).CopyFiles("examples", "examples").CopyFiles("modules", "modules")
	ws.AddTalosStandIn()

	folders, root := exampleFolders(t), []string{`variable "unknown" {}`}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		if !strings.Contains(folders[folder], "required_providers") { // The reference leaves it out.
			ws.WriteFile(folder+"/versions.tf", testenv.RequiredProviders)
		}
		// Only a root module may import, and by identity only from Terraform 1.12 on.
		for _, name := range []string{"import-by-identity.tf", "import-by-string-id.tf"} {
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
