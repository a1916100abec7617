package connection

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

// setting is a value together with where it came from, which is what an error has to name.
type setting struct {
	value      string
	name       string
	isArgument bool
	// unknown is an argument that another resource has yet to yield. It counts as set, so that
	// nothing in the environment takes its place.
	unknown bool
}

func argument(name string, value types.String) setting {
	return setting{value: value.ValueString(), name: name, isArgument: true, unknown: value.IsUnknown()}
}

func boolArgument(name string, value types.Bool) setting {
	s := setting{name: name, isArgument: true, unknown: value.IsUnknown()}
	if !value.IsNull() && !value.IsUnknown() {
		s.value = value.String()
	}
	return s
}

// Environment looks a variable up, as os.Getenv does.
type Environment func(name string) string

func (env Environment) variable(name string) setting { return setting{value: env(name), name: name} }

func first(settings ...setting) setting {
	for _, s := range settings {
		if s.isSet() {
			return s
		}
	}
	return setting{}
}

func (s setting) or(fallback setting) setting {
	if s.isSet() {
		return s
	}
	return fallback
}

func (s setting) isSet() bool { return s.unknown || s.trimmed() != "" }

func (s setting) isKnown() bool { return !s.unknown && s.isSet() }

func (s setting) trimmed() string { return strings.TrimSpace(textfile.ToUTF8(s.value)) }

// password drops the line end that a secret file adds, and keeps spaces, which a password may have.
func (s setting) password() string {
	return strings.TrimRight(textfile.ToUTF8(s.value), "\r\n")
}

func (s setting) bool() (bool, error) {
	switch strings.ToLower(strings.Trim(s.trimmed(), `"'`)) {
	case "1", "t", "true", "y", "yes", "on":
		return true, nil
	case "", "0", "f", "false", "n", "no", "off":
		return false, nil
	}
	return false, s.invalid(errors.New("it must be true or false"))
}

func (s setting) String() string {
	if s.isArgument {
		return "the provider's " + s.name
	}
	return "the environment variable " + s.name
}

// invalid blames the setting for err, if there is one.
func (s setting) invalid(err error) error {
	if err == nil {
		return nil
	}
	attribute := ""
	if s.isArgument {
		attribute = s.name
	}
	return problem.At(attribute, "Invalid "+s.name, "Cannot use %s: %w.", s, err)
}

// invalidSecret is like invalid, but points at no attribute: Terraform would quote its line.
func (s setting) invalidSecret(err error) error {
	if err == nil {
		return nil
	}
	return problem.New("Invalid "+s.name, "Cannot use %s: %w.", s, err)
}
