package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// linkedInto lists Go and the modules that a binary records, with the packages that its platform uses.
func linkedInto(binary string) ([]component, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	components := []component{{name: info.GoVersion}}
	for _, module := range info.Deps {
		components = append(components, component{name: module.Path + "@" + module.Version})
	}

	// A package of the standard library has no module, and its Root is Go's.
	const format = "{{if .Standard}}%s\t{{.Root}}\t{{.Dir}}{{else if not .Module.Main}}{{.Module.Path}}@{{.Module.Version}}\t{{.Module.Dir}}\t{{.Dir}}{{end}}"
	list := exec.Command("go", "list", "-deps", "-f", fmt.Sprintf(format, info.GoVersion), info.Path)
	list.Env, list.Stderr = list.Environ(), os.Stderr
	for _, setting := range info.Settings {
		if slices.Contains([]string{"GOOS", "GOARCH", "CGO_ENABLED"}, setting.Key) {
			list.Env = append(list.Env, setting.Key+"="+setting.Value)
		}
	}
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing the packages of %s: %w", binary, err)
	}
	for i := range components {
		c := &components[i]
		for line := range strings.Lines(string(output)) {
			if rest, found := strings.CutPrefix(strings.TrimSpace(line), c.name+"\t"); found {
				root, dir, _ := strings.Cut(rest, "\t")
				c.root, c.packages = root, append(c.packages, dir)
			}
		}
		if c.root == "" {
			return nil, fmt.Errorf("%s contains %s, which this source tree does not use: build it again", binary, c.name)
		}
	}
	return components, nil
}
