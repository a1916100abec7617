package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A component is a module, or Go itself.
type component struct {
	name, root string
	// packages are the folders, at or below root, whose code is linked.
	packages []string
}

var (
	licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying)([-._].*)?$`)
	noticeName  = regexp.MustCompile(`(?i)^(notices?|patents|copyright)([-._].*)?$`)
)

// legalFiles names the licences and notices, relative to root. Code that a module took from elsewhere
// has its own beside it, so every folder between a linked package and the root counts.
func (c component) legalFiles() ([]string, error) {
	dirs := map[string]bool{".": true}
	for _, pkg := range c.packages {
		dir, err := filepath.Rel(c.root, pkg)
		if err != nil {
			return nil, err
		}
		for ; !dirs[dir]; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	var names []string
	licensed := false
	for dir := range dirs {
		entries, err := os.ReadDir(filepath.Join(c.root, dir))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := entry.Name()
			if entry.IsDir() || strings.HasSuffix(name, ".go") || !licenceName.MatchString(name) && !noticeName.MatchString(name) {
				continue
			}
			names = append(names, filepath.Join(dir, name))
			licensed = licensed || dir == "." && licenceName.MatchString(name)
		}
	}
	if !licensed {
		return nil, fmt.Errorf("%s has no licence file in %s, so it cannot be shipped: use a version that has one, or do without it", c.name, c.root)
	}
	slices.Sort(names)
	return names, nil
}
