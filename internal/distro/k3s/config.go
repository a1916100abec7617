package k3s

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

// config is the user's part of k3s's configuration file.
type config map[string]any

// items returns what a key holds, with or without a +: one value, or a list's items.
func (c config) items(key string) (texts []string) {
	for _, value := range []any{c[key], c[key+"+"]} {
		items, isList := value.([]any)
		if !isList && value != nil {
			items = []any{value}
		}
		for _, item := range items {
			if item != nil {
				texts = append(texts, strings.TrimSpace(fmt.Sprint(item)))
			}
		}
	}
	return texts
}

// values splits each item at its commas, as k3s does.
func (c config) values(key string) (values []string) {
	for _, item := range c.items(key) {
		for part := range strings.SplitSeq(item, ",") {
			values = append(values, strings.TrimSpace(part))
		}
	}
	return values
}

// parseConfig returns what it could read, with any error.
func parseConfig(role, text string) (config, error) {
	documents, err := yamldoc.Parse(configAttribute, text)
	if len(documents) == 0 {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, problem.At(configAttribute, "The configuration holds several YAML documents", "k3s reads one. Merge them.")
	}
	var errs []error
	parsed := config{}
	for _, key := range slices.Sorted(maps.Keys(documents[0])) {
		value, plainKey := documents[0][key], strings.TrimSuffix(key, "+")
		switch meant := strings.ReplaceAll(plainKey, "_", "-"); {
		case meant != plainKey && isKnownKey(meant):
			errs = append(errs, problem.At(configAttribute, "A key is misspelt", "k3s has no %s. It spells that key %s.", plainKey, meant))
		case slices.Contains(ownedKeys, plainKey):
			errs = append(errs, problem.At(configAttribute, "A key cannot be set", "%s follows from the other arguments, the secrets or the node. Remove it.", plainKey))
		case role == distro.Worker && isServerOnly(plainKey, value):
			errs = append(errs, problem.At(configAttribute, "A worker cannot take a server's key",
				"k3s's agent would refuse to start with %s. Give it to the control planes alone.", plainKey))
		}
		if slices.Contains(listKeys, plainKey) {
			key = plainKey + "+"
		}
		if value != nil {
			parsed[key] = yamldoc.Merge(parsed[key], value)
		}
	}
	return parsed, errors.Join(errs...)
}
