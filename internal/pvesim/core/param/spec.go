// Package param checks API parameters and property strings, and words its refusals as Proxmox does.
// It also has the sections of config files, in which such values are stored.
package param

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Spec describes one parameter. Its methods return a changed copy.
type Spec struct {
	Type       string // string, boolean, integer, number or array
	required   bool
	enum       []string
	min, max   *float64
	minLength  int
	maxLength  int
	pattern    *regexp.Regexp
	format     func(string) error
	list       bool
	needs      string
	since      int
	properties *Properties
}

var (
	String = Spec{Type: "string"}
	Bool   = Spec{Type: "boolean"}
	Int    = Spec{Type: "integer"}
	Number = Spec{Type: "number"}
	Array  = Spec{Type: "array"}
)

func Enum(words ...string) Spec { return Spec{Type: "string", enum: words} }

// Match accepts what the pattern matches as a whole.
func Match(pattern string) Spec { return String.Matching(regexp.MustCompile(`^(?:` + pattern + `)$`)) }

func (s Spec) Required() Spec { s.required = true; return s }

func (s Spec) Min(n float64) Spec { s.min = &n; return s }

func (s Spec) Max(n float64) Spec { s.max = &n; return s }

func (s Spec) MinLength(n int) Spec { s.minLength = n; return s }

func (s Spec) MaxLength(n int) Spec { s.maxLength = n; return s }

// Matching sets an anchored pattern.
func (s Spec) Matching(pattern *regexp.Regexp) Spec { s.pattern = pattern; return s }

// Format adds a check of the value, or of each item of a list.
func (s Spec) Format(check func(string) error) Spec { s.format = check; return s }

// List makes the value a list; see Split.
func (s Spec) List() Spec { s.list = true; return s }

// Needs names a parameter that must accompany this one.
func (s Spec) Needs(other string) Spec { s.needs = other; return s }

// Since names the first release that knows the parameter.
func (s Spec) Since(release int) Spec { s.since = release; return s }

// Set is the parameters of one operation, by name.
type Set map[string]Spec

func (s Set) With(others ...Set) Set {
	all := Set{}
	for _, set := range append([]Set{s}, others...) {
		maps.Copy(all, set)
	}
	return all
}

// Numbered returns prefix0 up to, but without, prefix<count>.
func Numbered(prefix string, count int, spec Spec) Set {
	set := Set{}
	for i := range count {
		set[prefix+strconv.Itoa(i)] = spec
	}
	return set
}

// Check returns what is wrong with the values, by parameter. A key without values is a JSON null.
func (s Set) Check(values url.Values, release int) map[string]string {
	return s.check("", values, release)
}

func (s Set) check(prefix string, values url.Values, release int) map[string]string {
	problems := map[string]string{}
	for name, spec := range s {
		if spec.required && len(values[name]) == 0 {
			problems[prefix+name] = "property is missing and it is not optional"
		}
	}
	for name, given := range values {
		spec, known := s[name]
		switch {
		case !known || spec.since > release:
			problems[prefix+name] = "property is not defined in schema and the schema does not allow additional properties"
		case len(given) == 0 || spec.Type == "array":
		case len(given) > 1 && !spec.list:
			problems[prefix+name] = fmt.Sprintf("type check ('%s') failed - got ARRAY", spec.Type)
		case spec.needs != "" && !values.Has(spec.needs) && release >= 9:
			problems[prefix+spec.needs] = fmt.Sprintf("missing property required by '%s'", prefix+name)
		case spec.needs != "" && !values.Has(spec.needs):
			problems[prefix+spec.needs] = fmt.Sprintf("missing property - '%s' requires this property", prefix+name)
		default:
			if problem := spec.check(prefix+name, strings.Join(given, ","), release); problem != "" {
				problems[prefix+name] = problem
			}
		}
	}
	return problems
}

var typePatterns = map[string]*regexp.Regexp{
	"boolean": regexp.MustCompile(`^[01]?$`),
	"integer": regexp.MustCompile(`^[+-]?\d+$`),
	"number":  regexp.MustCompile(`^[+-]?(\d+\.\d+|\d+\.|\.\d+|\d+)([eE][+-]?\d+)?$`),
}

func (s Spec) check(name, value string, release int) string {
	if pattern := typePatterns[s.Type]; pattern != nil && !pattern.MatchString(value) {
		return fmt.Sprintf("type check ('%s') failed - got '%s'", s.Type, value)
	}
	if s.enum != nil && !slices.Contains(s.enum, value) {
		return fmt.Sprintf("value '%s' does not have a value in the enumeration '%s'", value, strings.Join(s.enum, ", "))
	}
	if err := s.checkFormat(name, value, release); err != nil {
		return "invalid format - " + err.Error() + "\n"
	}
	number, _ := strconv.ParseFloat(value, 64)
	length := utf8.RuneCountInString(value)
	switch {
	case s.pattern != nil && !s.pattern.MatchString(value):
		return "value does not match the regex pattern"
	case s.maxLength > 0 && length > s.maxLength:
		return fmt.Sprintf("value may only be %d characters long", s.maxLength)
	case length < s.minLength:
		return fmt.Sprintf("value must be at least %d characters long", s.minLength)
	case s.max != nil && number > *s.max:
		return "value must have a maximum value of " + strconv.FormatFloat(*s.max, 'f', -1, 64)
	case s.min != nil && number < *s.min:
		return "value must have a minimum value of " + strconv.FormatFloat(*s.min, 'f', -1, 64)
	}
	return ""
}

func (s Spec) checkFormat(name, value string, release int) error {
	if s.properties != nil {
		if err := s.properties.check(name, value, release); err != nil {
			return err
		}
	}
	if s.format == nil {
		return nil
	}
	items := []string{value}
	if s.list {
		items = Split(value)
	}
	for _, item := range items {
		if err := s.format(item); err != nil {
			return err
		}
	}
	return nil
}

// Split cuts a list at commas, semicolons and white space.
func Split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",; \t\r\n\x00", r) })
}

// Properties describes a property string, such as "local:32,ssd=1".
type Properties struct {
	Keys Set
	// Default is the key of a value that is written without one.
	Default string
	// Aliases maps other spellings to their key.
	Aliases map[string]string
	// KeyAliases are keys that carry a value themselves: virtio=MAC is model=virtio,macaddr=MAC.
	KeyAliases map[string]KeyAlias
}

// KeyAlias says which keys receive the name and the value of an aliased pair.
type KeyAlias struct{ NameTo, ValueTo string }

func (p Properties) Spec() Spec { return Spec{Type: "string", properties: &p} }

// Parse reads a string that has passed its check. It resolves aliases and spells booleans as 0 or 1.
func (p Properties) Parse(text string) map[string]string {
	values, _ := p.split(text)
	return values
}

// Print writes the default key's value first and bare, then the others in order.
func (p Properties) Print(values map[string]string) string {
	var parts []string
	if value, ok := values[p.Default]; ok {
		parts = append(parts, value)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key != p.Default {
			parts = append(parts, key+"="+values[key])
		}
	}
	return strings.Join(parts, ",")
}

var booleanWords = map[string]string{"on": "1", "yes": "1", "true": "1", "off": "0", "no": "0", "false": "0"}

func (p Properties) split(text string) (map[string]string, error) {
	values := map[string]string{}
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		key, value, hasKey := strings.Cut(part, "=")
		switch {
		case strings.Contains(part, "\n"):
			return values, errors.New("properties must not contain newlines")
		case hasKey && (key == "" || value == ""):
			return values, errors.New("missing key in comma-separated list property")
		case !hasKey && p.Default == "":
			return values, errors.New("value without key, but schema does not define a default key")
		case !hasKey:
			key, value = p.Default, part
		}
		if alias, ok := p.KeyAliases[key]; ok {
			values[alias.NameTo], key = key, alias.ValueTo
		}
		if name, ok := p.Aliases[key]; ok {
			key = name
		}
		if _, seen := values[key]; seen {
			return values, fmt.Errorf("duplicate key in comma-separated list property: %s", key)
		}
		if digit, ok := booleanWords[strings.ToLower(value)]; ok && p.Keys[key].Type == "boolean" {
			value = digit
		}
		values[key] = value
	}
	return values, nil
}

func (p Properties) check(name, text string, release int) error {
	parsed, err := p.split(text)
	if err != nil {
		return err
	}
	values := url.Values{}
	for key, value := range parsed {
		values.Set(key, value)
	}
	problems := p.Keys.check(name+".", values, release)
	if len(problems) == 0 {
		return nil
	}
	lines := []string{"format error"}
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		lines = append(lines, key+": "+problems[key])
	}
	return errors.New(strings.Join(lines, "\n"))
}
