// Package conf has the sections of Proxmox's config files, their digests, and helpers for their values.
package conf

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Section is keys and values as Proxmox stores them.
type Section map[string]string

func (c Section) Flag(key string) bool { return c[key] == "1" }

// AddTo completes a reply with the values, typed as their options say.
func (c Section) AddTo(o reply.Object, options param.Set) reply.Object {
	for key, value := range c {
		o[key] = Typed(options, key, value)
	}
	return o
}

// Digest relies on fmt printing maps in key order.
func Digest(parts ...any) string { return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, parts...))) }

func CheckUnmodified(given, current string) error {
	if given != "" && given != current {
		return reply.Fail("detected modified configuration - file changed by other user? Try again.")
	}
	return nil
}

// Typed turns a stored value into a JSON number where its schema says that it is one.
func Typed(set param.Set, key, value string) any {
	if kind := set[key].Type; kind == "boolean" || kind == "integer" {
		return Atoi(value)
	}
	return value
}

// Atoi reads a number that has been checked. Absent is 0.
func Atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func SortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func SortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

const (
	MiB = int64(1) << 20
	GiB = int64(1) << 30
)
