package param

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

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

// Spec is a parameter that holds such a string.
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
