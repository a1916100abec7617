package compatibility

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

var record = flag.String("record", "", "record the fixtures of a new release, such as 0.2.0")

const (
	releasesDir = "testdata/releases"

	schemaFile = "schema.json"
	configFile = "main.tf"
	stateFile  = "state.json"
	marksFile  = "marks.json"
)

// release is the folder of one release's fixtures.
type release string

var must = expect.NoError

func eachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Helper()
	folders, err := os.ReadDir(releasesDir)
	if len(folders) == 0 {
		t.Fatalf("no release is recorded: %v", err)
	}
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) { test(t, release(filepath.Join(releasesDir, folder.Name()))) })
	}
}

func (r release) read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(string(r), file))
	must(t, err)
	return string(text)
}

func (r release) decode(t *testing.T, file string, out any) {
	t.Helper()
	must(t, json.Unmarshal([]byte(r.read(t, file)), out))
}

// create fails for a release that exists.
func (r release) create(files map[string]string) error {
	err := errors.Join(os.MkdirAll(filepath.Dir(string(r)), 0o755), os.Mkdir(string(r), 0o755))
	if err != nil {
		return fmt.Errorf("a release is recorded once, so name a new version: %w", err)
	}
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(string(r), name), []byte(text), 0o644))
	}
	return err
}

// lines is a JSON object with one member a line.
func lines[V any](t *testing.T, members map[string]V) string {
	t.Helper()
	var all []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		text, err := json.Marshal(members[name])
		must(t, err)
		all = append(all, fmt.Sprintf("  %q: %s", name, text))
	}
	return "{\n" + strings.Join(all, ",\n") + "\n}\n"
}

func recordRelease(t *testing.T, version string) {
	t.Helper()
	if !regexp.MustCompile(`^\d+\.\d+\.\d+$`).MatchString(version) {
		t.Fatalf("-record takes a version such as 0.2.0, not %q", version)
	}
	config := release("testdata").read(t, configFile)
	c := applyToNewCluster(t, config)
	must(t, release(filepath.Join(releasesDir, version)).create(map[string]string{
		configFile: config, schemaFile: lines(t, currentSurface(t)), stateFile: c.ReadFile(workspaceState), marksFile: lines(t, c.marks()),
	}))
}

var localPath = regexp.MustCompile(`["' =](/(tmp|home|root|Users|var|private)/|[A-Z]:\\\\)\S*`)

// It is not parallel, so the other tests see a release that it records.
func TestEachReleaseHoldsEveryResourceAndNoLocalPath(t *testing.T) {
	if *record != "" {
		recordRelease(t, *record)
	}
	eachRelease(t, func(t *testing.T, r release) {
		var released surface
		r.decode(t, schemaFile, &released)
		state := r.read(t, stateFile)
		for _, stored := range parseState(t, state) {
			delete(released, "resource."+stored.Type)
		}
		for path, e := range released {
			if strings.HasPrefix(path, "resource.") && e.Type == "block" {
				t.Errorf("the state has no %s: add one to testdata/main.tf", path)
			}
		}
		if path := localPath.FindString(state + r.read(t, marksFile)); path != "" {
			t.Errorf("the fixtures hold a path of the machine that made them: %s", path)
		}
	})
}

func TestARecordedReleaseIsNeverRewritten(t *testing.T) {
	t.Parallel()
	r := release(filepath.Join(t.TempDir(), "0.1.0"))
	must(t, r.create(map[string]string{stateFile: "first"}))
	if err := r.create(map[string]string{stateFile: "second"}); !errors.Is(err, fs.ErrExist) || r.read(t, stateFile) != "first" {
		t.Errorf("recording again gave %v and left %q", err, r.read(t, stateFile))
	}
}
