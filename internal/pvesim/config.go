package pvesim

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// config is keys and values as Proxmox stores them.
type config map[string]string

func (c config) flag(key string) bool { return c[key] == "1" }

// addTo completes a reply with the values, typed as their options say.
func (c config) addTo(o object, options param.Set) object {
	for key, value := range c {
		o[key] = typed(options, key, value)
	}
	return o
}

// edited applies a call's options and its "delete" to a copy of a section.
func (c *call) edited(section config, options param.Set, required ...string) (config, error) {
	result := config{}
	maps.Copy(result, section)
	for key, value := range c.given(options) {
		if strings.ContainsAny(value, "\r\n") {
			return nil, fail("property contains a line feed")
		}
		if result[key] = strings.TrimSpace(value); result[key] == "" {
			delete(result, key)
		}
	}
	for _, key := range c.list("delete") {
		if _, known := options[key]; !known || (key == "failback" && c.release < 9) {
			return nil, fail("no such option '%s'", key)
		}
		if slices.Contains(required, key) {
			return nil, fail("unable to delete required option '%s'", key)
		}
		delete(result, key)
	}
	return result, nil
}

// digest relies on fmt printing maps in key order.
func digest(parts ...any) string { return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, parts...))) }

func checkUnmodified(given, current string) error {
	if given != "" && given != current {
		return fail("detected modified configuration - file changed by other user? Try again.")
	}
	return nil
}
