// Package mark holds what the marks on our VMs, templates, snapshots and HA entries share.
package mark

import (
	"crypto/rand"
	"net/url"
	"strconv"
	"strings"
)

// NewClaim tells what one create made from what any other did.
func NewClaim() string { return strings.ToLower(rand.Text()[:12]) }

// optionalFields points at the parts of a mark that are written only when set. Marks outlive releases, so
// names stay as they are for ever; new ones may be added.
type optionalFields struct {
	Flags   map[string]*bool
	Texts   map[string]*string
	Numbers map[string]*int64
}

// write adds the fields that are set.
func (f optionalFields) write(to url.Values) {
	for name, value := range f.Flags {
		if *value {
			to.Set(name, "1")
		}
	}
	for name, value := range f.Texts {
		if *value != "" {
			to.Set(name, *value)
		}
	}
	for name, value := range f.Numbers {
		if *value != 0 {
			to.Set(name, strconv.FormatInt(*value, 10))
		}
	}
}

// read sets every field, to zero where it is absent.
func (f optionalFields) read(from url.Values) {
	for name, value := range f.Flags {
		*value = from.Has(name)
	}
	for name, value := range f.Texts {
		*value = from.Get(name)
	}
	for name, value := range f.Numbers {
		*value, _ = strconv.ParseInt(from.Get(name), 10, 64)
	}
}
