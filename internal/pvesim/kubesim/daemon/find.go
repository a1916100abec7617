package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Find returns the absolute path of a program. The project's .tools/bin comes before PATH,
// because make puts a program there only when the one on PATH is missing or too old.
func Find(name string) (string, error) {
	for _, root := range projectRoots() {
		if path, err := exec.LookPath(filepath.Join(root, ".tools", "bin", name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH: install it, or run `make tools` in the provider's source tree", name)
	}
	return filepath.Abs(path)
}

// projectRoots lists the folder above this program's bin/, and the module that a test runs in.
func projectRoots() []string {
	var roots []string
	if self, err := os.Executable(); err == nil {
		if self, err = filepath.EvalSymlinks(self); err == nil && filepath.Base(filepath.Dir(self)) == "bin" {
			roots = append(roots, filepath.Dir(filepath.Dir(self)))
		}
	}
	if root, err := ModuleRoot(); err == nil {
		roots = append(roots, root)
	}
	return roots
}

// ModuleRoot returns the top of the provider's source tree, when the working directory is inside it.
func ModuleRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "pvesim")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside the provider's source tree", start)
}
