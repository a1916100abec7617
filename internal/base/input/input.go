// Package input holds what a user has written, of which a plan may not know all.
package input

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
)

// Value is an input that may be unset, or not known until apply.
type Value[T any] struct {
	// V is the zero value unless the value is Known.
	V T
	// Set holds for an unknown value too, since hardly any turns out to be null.
	Set     bool
	Unknown bool
}

func Of[T any](v T) Value[T] { return Value[T]{V: v, Set: true} }

// Later is a value that is not known until apply.
func Later[T any]() Value[T] { return Value[T]{Set: true, Unknown: true} }

// Known tells that the value is set, and that V holds it.
func (v Value[T]) Known() bool { return v.Set && !v.Unknown }

// Or is the other value if this one is unset.
func (v Value[T]) Or(other Value[T]) Value[T] {
	if v.Set {
		return v
	}
	return other
}

// Set is a list whose order does not count. It is sorted, and has no text twice.
type Set []string

// Fault is what is wrong with one input.
type Fault struct {
	// Path is as the user wrote it, such as worker_pools.general.taints[0].
	Path string
	// Text gives the cause and the fix.
	Text string
}

// Faults gathers all that is wrong, so that one plan shows it.
type Faults []Fault

func (f *Faults) Add(path, format string, args ...any) {
	*f = append(*f, Fault{path, fmt.Sprintf(format, args...)})
}

// AddUnknownKey notes a key that is not among an object's keys. meant may be empty.
func (f *Faults) AddUnknownKey(object, key, meant string, keys []string) {
	suggestion := ""
	if meant != "" {
		suggestion = fmt.Sprintf(" Did you mean %q?", meant)
	}
	f.Add(Path(object, key), "There is no such key.%s The keys here are %s.", suggestion, strings.Join(keys, ", "))
}

// With adds the faults of inputs that have none yet, at any depth: a second one mostly follows from the first.
func (f Faults) With(more Faults) Faults {
	first := f[:min(len(f), maxFaultsShown)]
	for _, fault := range more {
		if !slices.ContainsFunc(first, func(old Fault) bool { return problem.Overlap(fault.Path, old.Path) }) {
			f = append(f, fault)
		}
	}
	return f
}

// Sorted is by path.
func (f Faults) Sorted() Faults {
	return slices.SortedFunc(slices.Values(f), func(a, b Fault) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Text, b.Text)) })
}

// maxFaultsShown is how many faults anyone would read.
const maxFaultsShown = 40

// String has a paragraph for each fault.
func (f Faults) String() string {
	paragraphs := lists.Map(f[:min(len(f), maxFaultsShown)], func(fault Fault) string { return fault.Path + ": " + fault.Text })
	if len(f) > maxFaultsShown {
		paragraphs = append(paragraphs, fmt.Sprintf("There are %d more.", len(f)-maxFaultsShown))
	}
	return strings.Join(paragraphs, "\n\n")
}

var plainKey = regexp.MustCompile(`^[\w-]{1,80}$`)

// Path is that of a key within an object or a map.
func Path(object, key string) string {
	switch {
	case !plainKey.MatchString(key):
		return fmt.Sprintf("%s[%.80q]", object, key)
	case object == "":
		return key
	}
	return object + "." + key
}

// Rename restates what is wrong with a resource's attribute as a fault of the input that it comes
// from. inputs are by attribute, and the one for "" stands for any other.
func Rename(inputs map[string]string, attribute, summary, detail string) Fault {
	path := inputs[""]
	for end := len(attribute); end > 0; end = strings.LastIndexAny(attribute[:end], ".[") {
		if from, found := inputs[attribute[:end]]; found {
			path = from + dotted(attribute[end:])
			break
		}
	}
	// Our own errors and the framework's start with the attribute.
	detail = strings.TrimPrefix(detail, attribute+": ")
	if match := frameworkStart.FindStringSubmatch(detail); match != nil {
		return Fault{path, limitStart + strings.TrimSuffix(detail[len(match[0]):], ".") + "."}
	}
	if strings.ContainsAny(attribute, ".[_") && !strings.HasSuffix(path, dotted(attribute)) {
		detail = strings.ReplaceAll(detail, attribute, path)
	}
	return Fault{path, summary + ". " + detail}
}

const limitStart = "The value "

// RepeatsLimit tells that both faults are of one value's limits, as when it fits none of several allowed ranges.
func (f Fault) RepeatsLimit(other Fault) bool {
	return f.Path == other.Path && strings.HasPrefix(f.Text, limitStart) && strings.HasPrefix(other.Text, limitStart)
}

var frameworkStart = regexp.MustCompile(`^Attribute \S+ (value )?`)

var plainIndex = regexp.MustCompile(`\["([\w-]+)"\]`)

func dotted(path string) string { return plainIndex.ReplaceAllString(path, ".$1") }

// Suggest returns the choice that a mistyped name most likely stands for, or "".
func Suggest(name string, choices []string) string {
	const longestName = 80
	if len(name) > longestName {
		return ""
	}
	best, lowest := "", longestName
	for _, choice := range choices {
		distance := levenshtein.Distance(letters(name), letters(choice), nil)
		if near := distance <= (len(choice)+1)/3 || firstWord(name) == firstWord(choice); near && distance < lowest {
			best, lowest = choice, distance
		}
	}
	return best
}

// letters makes reclaimPolicy, reclaim-policy and reclaim_policy the same.
func letters(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name))
}

func firstWord(name string) string {
	for i, r := range name {
		if i > 0 && (r == '_' || r == '-' || unicode.IsUpper(r)) {
			return strings.ToLower(name[:i])
		}
	}
	return strings.ToLower(name)
}
