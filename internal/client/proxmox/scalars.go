package proxmox

import (
	"encoding/json"
	"errors"
	"math"
	"net/url"
	"strconv"
	"strings"
)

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
