// Package published checks requests against the API schema that Proxmox publishes.
package published

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terraform-provider-pve/internal/pvesim/core/param"
)

// Schema is one release's operations.
type Schema struct {
	release    int
	operations []operation
}

type operation struct {
	method   string
	segments []string
	params   func() param.Set // most operations are never called
	open     bool             // takes parameters that it does not list
}

type definition struct {
	Parameters struct {
		Additional *flexibleNumber     `json:"additionalProperties"`
		Properties map[string]property `json:"properties"`
	} `json:"parameters"`
}

// extraOperations has an operation that a folder with an excerpt of the schema may lack. Its parameters
// are those of PVE/API2/Certificates.pm in pve-manager. A folder's own definition takes its place.
const extraOperations = `{"GET /nodes/{node}/certificates/info": {"parameters": {"additionalProperties": 0, "properties": {"node": {"type": "string", "format": "pve-node"}}}}}`

var loaded sync.Map // *Schema by file: tests start many servers

// Load reads dir/pve-RELEASE.*.json, the last one by name if there are several.
func Load(dir string, release int) (*Schema, error) {
	files, _ := filepath.Glob(filepath.Join(dir, fmt.Sprintf("pve-%d.*.json", release)))
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no schema for release %d", dir, release)
	}
	file := files[len(files)-1]
	if schema, ok := loaded.Load(file); ok {
		return schema.(*Schema), nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var definitions map[string]definition
	if err := errors.Join(json.Unmarshal([]byte(extraOperations), &definitions), json.Unmarshal(text, &definitions)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	schema := &Schema{release: release}
	// Sorting puts a literal segment before the {placeholder} that would also match it.
	for _, key := range slices.Sorted(maps.Keys(definitions)) {
		method, path, _ := strings.Cut(key, " ")
		parameters := definitions[key].Parameters
		schema.operations = append(schema.operations, operation{
			method: method, segments: Segments(path),
			params: sync.OnceValue(func() param.Set { return convert(parameters.Properties) }),
			open:   parameters.Additional == nil || *parameters.Additional != 0,
		})
	}
	loaded.Store(file, schema)
	return schema, nil
}

var index = regexp.MustCompile(`\d+$`)

// Check lists what the schema has against a request.
func (s *Schema) Check(method, path string, values url.Values) []string {
	segments := Segments(path)
	for _, op := range s.operations {
		if op.method != method {
			continue
		}
		if all, ok := Match(op.segments, segments); ok {
			maps.Copy(all, values)
			return op.check(all, s.release)
		}
	}
	return []string{"no such operation"}
}

func (op operation) check(values url.Values, release int) []string {
	params := op.params().With()
	for name := range values {
		if _, listed := params[name]; listed {
			continue
		}
		if family, ok := params[index.ReplaceAllString(name, "[n]")]; ok {
			params[name] = family
		} else if op.open {
			params[name] = param.Array
		}
	}
	var violations []string
	for name, problem := range params.Check(values, release) {
		violations = append(violations, name+": "+strings.Join(strings.Fields(problem), " "))
	}
	slices.Sort(violations)
	return violations
}

// Segments cuts a path at its slashes, ignoring empty parts.
func Segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// Match fits a path to a pattern and returns the values of its {placeholders}. A {volume} or a
// {cidr} at the end takes the rest of the path, since both hold slashes.
func Match(pattern, path []string) (url.Values, bool) {
	if last := len(pattern) - 1; last >= 0 && (pattern[last] == "{volume}" || pattern[last] == "{cidr}") && len(path) > len(pattern) {
		path = append(slices.Clone(path[:last]), strings.Join(path[last:], "/"))
	}
	if len(pattern) != len(path) {
		return nil, false
	}
	values := url.Values{}
	for i, segment := range pattern {
		if strings.HasPrefix(segment, "{") {
			values.Set(strings.Trim(segment, "{}"), path[i])
		} else if segment != path[i] {
			return nil, false
		}
	}
	return values, true
}
