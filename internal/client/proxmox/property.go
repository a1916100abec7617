package proxmox

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Properties is a property string such as "local:vm-1-disk-0,size=4G". It keeps order and unknown
// keys, so that changing one value leaves the rest as Proxmox wrote it. A bare value has the key "".
type Properties []property

type property struct{ key, value string }

// ParseProperties never fails: Proxmox has checked what it stores.
func ParseProperties(text string) Properties {
	var p Properties
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		if key, value, ok := strings.Cut(part, "="); ok {
			p = append(p, property{key, value})
		} else {
			p = append(p, property{"", part})
		}
	}
	return p
}

// Get returns the value of the first of keys that is present.
func (p Properties) Get(keys ...string) string {
	for _, key := range keys {
		if i := p.index(key); i >= 0 {
			return p[i].value
		}
	}
	return ""
}

// With returns a copy in which key has value, or is absent if value is empty. The format has no
// escape for a comma, so callers pass only values that they have validated.
func (p Properties) With(key, value string) Properties {
	p = slices.Clone(p)
	switch i := p.index(key); {
	case i >= 0 && value == "":
		return slices.Delete(p, i, i+1)
	case i >= 0:
		p[i].value = value
	case value != "" && key == "":
		return slices.Insert(p, 0, property{key, value})
	case value != "":
		return append(p, property{key, value})
	}
	return p
}

// WithMain sets the value that may be written either bare or under key.
func (p Properties) WithMain(key, value string) Properties {
	return p.With(key, "").With("", value)
}

func (p Properties) String() string {
	parts := make([]string, len(p))
	for i, entry := range p {
		parts[i] = entry.value
		if entry.key != "" {
			parts[i] = entry.key + "=" + entry.value
		}
	}
	return strings.Join(parts, ",")
}

func (p Properties) index(key string) int {
	return slices.IndexFunc(p, func(entry property) bool { return entry.key == key })
}

// Enabled reads a boolean in any spelling that a config file may hold.
func Enabled(value string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(value))
}

// parseSizeMiB reads a disk size such as "3584M" or "1.5T", rounding up. No unit means bytes.
func parseSizeMiB(text string) (int64, error) {
	number, unit := text, 1.0
	if n := len(text); n > 0 {
		if power := strings.IndexByte("KMGT", text[n-1]); power >= 0 {
			number, unit = text[:n-1], math.Pow(1024, float64(power+1))
		}
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || !(value >= 0 && value*unit < 1<<62) {
		return 0, fmt.Errorf("%q is not a disk size", text)
	}
	return int64(math.Ceil(value * unit / (1 << 20))), nil
}

// Proxmox does not hold its replies to its schema: the same field comes as a number, a string or
// a boolean, depending on what Perl last did with it. These types take all three, and null.
type (
	// Int is a whole number. A fraction is cut off.
	Int int64
	// Bool is a switch.
	Bool bool
	// Text is a string. A boolean reads as 1 or 0.
	Text string
)

func (t *Text) UnmarshalJSON(data []byte) error {
	switch text := string(data); {
	case text == "null":
	case text == "true":
		*t = "1"
	case text == "false":
		*t = "0"
	case strings.HasPrefix(text, `"`):
		return json.Unmarshal(data, (*string)(t))
	default:
		// A list or an object stays JSON, so that one new kind of value cannot fail a whole reply.
		*t = Text(text)
	}
	return nil
}

func (i *Int) UnmarshalJSON(data []byte) error {
	var text Text
	if err := text.UnmarshalJSON(data); err != nil || text == "" {
		return err
	}
	if whole, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		*i = Int(whole)
		return nil
	}
	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(number) || math.Abs(number) >= math.MaxInt64 {
		return errors.New("a field that should be a number is not")
	}
	*i = Int(number)
	return nil
}

func (b *Bool) UnmarshalJSON(data []byte) error {
	var text Text
	if err := text.UnmarshalJSON(data); err != nil {
		return err
	}
	switch strings.ToLower(string(text)) {
	case "1", "true", "yes", "on":
		*b = true
	case "", "0", "false", "no", "off":
		*b = false
	default:
		return errors.New("a field that should be a boolean is not")
	}
	return nil
}

// Flag spells a boolean as forms must.
func Flag(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

func setIfAny(params url.Values, key, value string) {
	if value != "" {
		params.Set(key, value)
	}
}
