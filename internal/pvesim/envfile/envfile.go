// Package envfile is the file of shell exports by which a running pvesim says where it is.
package envfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Clear removes an earlier run's file, because scripts wait for the file to appear.
// It also finds a bad path before anything slow has started.
func Clear(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("-env-file %s is not a regular file", path)
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("-env-file: %w", err)
	}
	probe, err := createBeside(path)
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// createBeside makes a file of mode 0600 that can be renamed to path.
func createBeside(path string) (*os.File, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".pvesim-*")
	if err != nil {
		return nil, fmt.Errorf("-env-file: cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	return file, nil
}

// Write makes the file appear whole.
func Write(path string, env map[string]string) error {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fmt.Fprintf(&text, "export %s='%s'\n", name, strings.ReplaceAll(env[name], `'`, `'\''`))
	}
	file, err := createBeside(path)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text.String())
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

var exportLine = regexp.MustCompile(`(?m)^export (\w+)='(.*)'$`)

// Read returns the variables that Write was given. It fails until the file has appeared.
func Read(path string) (map[string]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for _, match := range exportLine.FindAllStringSubmatch(string(text), -1) {
		env[match[1]] = strings.ReplaceAll(match[2], `'\''`, `'`)
	}
	return env, nil
}
