package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// module holds the named files, and links only the package forked/tree.
func module(t *testing.T, names ...string) component {
	t.Helper()
	files := fstest.MapFS{"forked/tree/tree.go": {}}
	for _, name := range names {
		files[name] = &fstest.MapFile{Data: []byte("text of " + name)}
	}
	root := t.TempDir()
	if err := os.CopyFS(root, files); err != nil {
		t.Fatal(err)
	}
	return component{name: "example.com/m@v1.0.0", root: root, packages: []string{filepath.Join(root, "forked", "tree")}}
}

func TestNoticesCoverLinkedCodeAndNothingElse(t *testing.T) {
	want := []string{"LICENSE.md", "NOTICE.txt", "forked/COPYING", "forked/tree/PATENTS"}
	others := []string{"README.md", "license.go", "unlinked/LICENSE"}
	text, err := render([]component{module(t, slices.Concat(want, others)...)})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Concat(want, others) {
		if got := strings.Contains(string(text), "text of "+name); got != slices.Contains(want, name) {
			t.Errorf("%s is included: %t", name, got)
		}
	}
}

func TestAModuleWithoutALicenceOfItsOwnIsRefused(t *testing.T) {
	_, err := render([]component{module(t, "NOTICE", "license.go", "forked/LICENSE")})
	if err == nil || !strings.Contains(err.Error(), "example.com/m@v1.0.0 has no licence") {
		t.Errorf("got %v", err)
	}
}
