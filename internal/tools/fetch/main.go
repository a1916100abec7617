// Command fetch makes sure that the named programs are there and new enough. Those that PATH
// lacks go into .tools/bin. It runs from the top of the source tree.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	if err := fetch(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func fetch(names []string) error {
	dir, err := filepath.Abs(".tools")
	if err != nil {
		return err
	}
	var missing []program
	for _, name := range names {
		p, known := programs[name]
		if !known {
			return fmt.Errorf("there is no recipe for %s", name)
		}
		if p.name = name; !p.usable() {
			missing = append(missing, p)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var errs []error
	for _, p := range missing {
		switch err := p.install(dir); {
		case err == nil:
		case p.optional:
			log.Printf("Going on without %s: %v", p.name, err)
		case p.oldest == "":
			errs = append(errs, fmt.Errorf("could not fetch %s; put it on PATH: %w", p.name, err))
		default:
			errs = append(errs, fmt.Errorf("could not fetch %s; put version %s or later on PATH: %w", p.name, p.oldest, err))
		}
	}
	return errors.Join(errs...)
}

func (p program) install(dir string) error {
	var errs []error
	for _, source := range []download{fromConda(p.conda), p.maker} {
		path, err := source(dir, filepath.Base(p.name))
		if err == nil {
			err = link(path, filepath.Join(dir, "bin", p.name))
		}
		if err == nil && p.usable() {
			return nil
		}
		if err == nil {
			err = fmt.Errorf("%s does not run here, or is too old", path)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func link(program, name string) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.RemoveAll(name)); err != nil {
		return err
	}
	return os.Symlink(program, name)
}
