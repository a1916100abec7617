package all_test

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// releasedNames are the attributes and the resource address that carry a distribution's name, by the files
// that have to declare or wire them. Only lines with one of these may name a distribution.
var releasedNames = map[string][]string{
	"internal/cluster/layout/inputs.go": {"kubeadm_config", "k3s_config"},
	"modules/cluster/nodes.tf":          {"kubeadm_config", "k3s_config", "terraform_data.k3s_settings"},
	"modules/cluster/fixed.tf":          {"k3s_settings", "k3s_critical_settings"},
	"modules/cluster/variables.tf":      {"description ="},
}

// notShipped holds the simulator, which plays the distributions, and what only developers run.
var notShipped = []string{"internal/pvesim", "internal/test", "internal/tools"}

// Talos is left out: pve_talos_config, pve_talos_gate and modules/talos are released under its name.
func TestOnlyItsOwnPackageAndTheListNameADistribution(t *testing.T) {
	repository := os.DirFS("../../..")
	for _, file := range shippedFiles(t, repository) {
		text, err := fs.ReadFile(repository, file)
		expect.NoError(t, err)
		for _, name := range all.Names(all.Installers()) {
			if path.Dir(file) == "internal/distro/"+name || file == "internal/distro/all/all.go" {
				continue
			}
			for i, line := range strings.Split(string(text), "\n") {
				isReleased := slices.ContainsFunc(releasedNames[file], func(released string) bool { return strings.Contains(line, released) })
				if strings.Contains(strings.ToLower(line), name) && !isReleased {
					t.Errorf("%s:%d names %s. Ask distro.Distribution instead.", file, i+1, name)
				}
			}
		}
	}
}

func TestTheModuleTakesEveryInstallersConfiguration(t *testing.T) {
	nodes, err := os.ReadFile("../../../modules/cluster/nodes.tf")
	expect.NoError(t, err)
	for _, installer := range all.Installers() {
		attribute := installer.Facts().ConfigAttribute
		if _, declared := (layout.PoolSettings{}).Configs()[attribute]; !declared || !strings.Contains(string(nodes), attribute) {
			t.Errorf("%s must be in layout.PoolSettings, and nodes.tf must pass it to pve_k8s_bootstrap", attribute)
		}
	}
}

func shippedFiles(t *testing.T, repository fs.FS) []string {
	t.Helper()
	files := []string{"main.go"}
	for _, top := range []string{"internal", "modules"} {
		expect.NoError(t, fs.WalkDir(repository, top, func(file string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && (slices.Contains(notShipped, file) || entry.Name() == ".terraform"):
				return fs.SkipDir
			case path.Ext(file) == ".tf", path.Ext(file) == ".go" && !strings.HasSuffix(file, "_test.go"):
				files = append(files, file)
			}
			return nil
		}))
	}
	return files
}
