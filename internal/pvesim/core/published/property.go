package published

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/param"
)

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
