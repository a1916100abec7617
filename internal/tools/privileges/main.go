// Command privileges writes the tables at the end of the privileges guide, from the jobs that the
// permission check uses. It runs from the top of the source tree.
package main

import (
	"flag"
	"log"
	"os"
	"strings"

	"terraform-provider-pve/internal/pve/permission"
)

const (
	guide  = "templates/guides/privileges.md"
	marker = "<!-- The rest is written by `make docs`. -->\n"
)

func main() {
	check := flag.Bool("check", false, "fail if the guide is out of date, and write nothing")
	flag.Parse()
	old, err := os.ReadFile(guide)
	if err != nil {
		log.Fatal(err)
	}
	text, _, _ := strings.Cut(string(old), marker)
	text += marker
	for _, section := range permission.Catalog() {
		text += "\n" + section.Table()
	}
	switch {
	case text == string(old):
	case *check:
		log.Fatalf("%s is out of date: run make docs.", guide)
	default:
		if err := os.WriteFile(guide, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
