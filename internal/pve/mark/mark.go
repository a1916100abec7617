// Package mark reads and writes marks. A mark is one line in the description of a VM, a template or a
// snapshot that says that this provider made it, what for, and how far an operation on it has got:
//
//	pve-k8s/v1 claim=mfrggzdfmztw&cluster=prod&group=worker&id=1234&name=prod-w-1&role=worker
//
// Proxmox keeps a mark when an apply is killed before Terraform saves its state, so the next run can go
// on from it. Marks outlive releases: a key is never renamed, though new ones may be added.
//
// Read node.go first. It has the mark of a node's VM.
package mark

import (
	"crypto/rand"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// NewClaim returns a claim: a random token that a create writes into its mark, to tell the VM that it made from
// one that any other create made under the same name or id.
func NewClaim() string { return strings.ToLower(rand.Text()[:12]) }

// parseLine returns the keys of the first mark that line matches, or nil if there is no valid one.
func parseLine(line *regexp.Regexp, description string) url.Values {
	if match := line.FindStringSubmatch(description); match != nil {
		if values, err := url.ParseQuery(match[1]); err == nil {
			return values
		}
	}
	return nil
}

// optionalFields points, by key, at the fields of a mark that are written only when set.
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
