// Command notices writes DIR/THIRD_PARTY_NOTICES: the licences and notices of all that is linked
// into a binary. It runs from the top of the source tree that the binary was built from.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

const preface = `This program is under the Mozilla Public License 2.0: see LICENSE. Its source is in the repository
that published this release, at the release's tag.

It contains the software below, unmodified, each part under its own terms. The source of Go is at
https://go.dev/dl/. For the source of a module, run: go mod download -json MODULE@VERSION
`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: notices BINARY DIR")
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func write(binary, dir string) error {
	components, err := linkedInto(binary)
	if err != nil {
		return err
	}
	text, err := render(components)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "THIRD_PARTY_NOTICES"), text, 0o644)
}

func render(components []component) ([]byte, error) {
	text := bytes.NewBufferString(preface)
	for _, c := range components {
		names, err := c.legalFiles()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			content, err := os.ReadFile(filepath.Join(c.root, name))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(text, "\n\n======== %s: %s ========\n\n%s", c.name, filepath.ToSlash(name), content)
		}
	}
	return text.Bytes(), nil
}
