package router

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
	"strconv"
	"strings"
	"sync"

	"terraform-provider-pve/internal/pvesim/core/param"
)

// publishedSchema is the API schema that Proxmox publishes for one release.
type publishedSchema struct {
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

// extraOperations has operations that a folder with an excerpt of the schema may lack. Their parameters are those
// of PVE/API2/Certificates.pm and Hardware/PCI.pm in pve-manager. A folder's own definition takes their place.
const extraOperations = `{"GET /nodes/{node}/certificates/info": {"parameters": {"additionalProperties": 0, "properties": {"node": {"type": "string", "format": "pve-node"}}}},
"GET /nodes/{node}/hardware/pci/{pci-id-or-mapping}/mdev": {"parameters": {"additionalProperties": 0, "properties": {
	"node": {"type": "string", "format": "pve-node"}, "pci-id-or-mapping": {"type": "string"}}}}}`

var loaded sync.Map // *publishedSchema by file: tests start many servers

// loadSchema reads dir/pve-RELEASE.*.json, the last one by name if there are several.
func loadSchema(dir string, release int) (*publishedSchema, error) {
	files, _ := filepath.Glob(filepath.Join(dir, fmt.Sprintf("pve-%d.*.json", release)))
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no schema for release %d", dir, release)
	}
	file := files[len(files)-1]
	if schema, ok := loaded.Load(file); ok {
		return schema.(*publishedSchema), nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var definitions map[string]definition
	if err := errors.Join(json.Unmarshal([]byte(extraOperations), &definitions), json.Unmarshal(text, &definitions)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	schema := &publishedSchema{release: release}
	// Sorting puts a literal segment before the {placeholder} that would also match it.
	for _, key := range slices.Sorted(maps.Keys(definitions)) {
		method, path, _ := strings.Cut(key, " ")
		parameters := definitions[key].Parameters
		schema.operations = append(schema.operations, operation{
			method: method, segments: pathSegments(path),
			params: sync.OnceValue(func() param.Set { return convert(parameters.Properties) }),
			open:   parameters.Additional == nil || *parameters.Additional != 0,
		})
	}
	loaded.Store(file, schema)
	return schema, nil
}

var index = regexp.MustCompile(`\d+$`)

// check lists what the schema has against a request.
func (s *publishedSchema) check(method, path string, values url.Values) []string {
	segments := pathSegments(path)
	for _, op := range s.operations {
		if op.method != method {
			continue
		}
		if all, ok := matchPath(op.segments, segments); ok {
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

func pathSegments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// matchPath fits a path to a pattern and returns the values of its {placeholders}. A {volume} or a
// {cidr} at the end takes the rest of the path, since both hold slashes.
func matchPath(pattern, path []string) (url.Values, bool) {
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

// flexibleNumber is a number that the schema may also write as a string or a boolean.
type flexibleNumber float64

var numberSpellings = strings.NewReplacer(`"`, "", "true", "1", "false", "0", "null", "0")

func (l *flexibleNumber) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseFloat(numberSpellings.Replace(string(text)), 64)
	*l = flexibleNumber(n)
	return err
}

type property struct {
	Type       string          `json:"type"`
	Optional   flexibleNumber  `json:"optional"`
	Enum       []string        `json:"enum"`
	Minimum    *flexibleNumber `json:"minimum"`
	Maximum    *flexibleNumber `json:"maximum"`
	MinLength  flexibleNumber  `json:"minLength"`
	MaxLength  flexibleNumber  `json:"maxLength"`
	Pattern    string          `json:"pattern"`
	Requires   string          `json:"requires"`
	Format     json.RawMessage `json:"format"` // a name, or the keys of a property string
	DefaultKey flexibleNumber  `json:"default_key"`
	Alias      string          `json:"alias"`
	KeyAlias   string          `json:"keyAlias"`
}

func convert(properties map[string]property) param.Set {
	set := param.Set{}
	for name, p := range properties {
		if p.Alias == "" {
			set[name] = p.spec()
		}
	}
	return set
}

func (p property) spec() param.Spec {
	spec := param.Spec{Type: p.Type}
	var keys map[string]property
	switch {
	case p.Enum != nil:
		spec = param.Enum(p.Enum...)
	case p.Type == "string" && json.Unmarshal(p.Format, &keys) == nil && keys != nil:
		spec = propertyString(keys).Spec()
	case strings.HasSuffix(string(p.Format), `-list"`):
		spec = spec.List()
	}
	if p.Optional == 0 {
		spec = spec.Required()
	}
	if p.Minimum != nil {
		spec = spec.Min(float64(*p.Minimum))
	}
	if p.Maximum != nil {
		spec = spec.Max(float64(*p.Maximum))
	}
	if pattern := translate(p.Pattern); pattern != nil {
		spec = spec.Matching(pattern)
	}
	return spec.MinLength(int(p.MinLength)).MaxLength(int(p.MaxLength)).Needs(p.Requires)
}

func propertyString(keys map[string]property) param.Properties {
	format := param.Properties{Keys: convert(keys), Aliases: map[string]string{}, KeyAliases: map[string]param.KeyAlias{}}
	for name, key := range keys {
		switch {
		case key.KeyAlias != "":
			format.KeyAliases[name] = param.KeyAlias{NameTo: key.KeyAlias, ValueTo: key.Alias}
		case key.Alias != "":
			format.Aliases[name] = key.Alias
		case key.DefaultKey != 0:
			format.Default = name
		}
	}
	return format
}

var perlSpellings = strings.NewReplacer("(?^:", "(?:", "(?^i:", "(?i:", "(?^u:", "(?:", "{,", "{0,", "{0,4096}", "*")

// translate turns a Perl pattern into Go's. It returns nil for none, and for the few that need
// Perl's own features, such as lookahead or free spacing.
func translate(pattern string) *regexp.Regexp {
	if pattern == "" {
		return nil
	}
	compiled, _ := regexp.Compile(`^(?:` + perlSpellings.Replace(pattern) + `)$`)
	return compiled
}
