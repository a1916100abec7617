package testenv

import (
	"os"
	"path/filepath"
	"strings"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

// AddModule copies the cluster module to ./modules/cluster. Call Run("get") once a block names it.
func (w *Workspace) AddModule() *Workspace {
	w.t.Helper()
	return w.CopyFiles("modules/cluster", "modules/cluster")
}

// UseExample makes a folder of examples/ the configuration, with overrides as its override file.
// They must keep the provider from dialling the example's addresses.
func (w *Workspace) UseExample(name, overrides string) *Workspace {
	w.t.Helper()
	w.AddModule().CopyFiles("examples/"+name, ".")
	w.Write(strings.ReplaceAll(w.ReadFile("main.tf"), `"../../modules/`, `"./modules/`))
	w.WriteFile("override.tf", overrides)
	w.Run("get")
	return w
}

// CopyFiles copies a folder of the source tree to one below Dir, without any state that lies in it.
func (w *Workspace) CopyFiles(from, to string) *Workspace {
	w.t.Helper()
	root, err := daemon.ModuleRoot()
	must(w.t, err)
	entries, err := os.ReadDir(filepath.Join(root, from))
	must(w.t, err)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."), strings.Contains(name, ".tfstate"), strings.Contains(name, ".tfvars"):
		case entry.IsDir():
			w.CopyFiles(filepath.Join(from, name), filepath.Join(to, name))
		default:
			content, err := os.ReadFile(filepath.Join(root, from, name))
			must(w.t, err)
			w.WriteFile(filepath.Join(to, name), string(content))
		}
	}
	return w
}
