package checksum

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

// List is a file such as SHA256SUMS, by the names in it. A hash that stands alone has the empty name.
type List map[string][]Sum

var (
	taggedEntry = regexp.MustCompile(`^[\w-]+ ?\((.*)\) ?= ?\S+$`)
	// A backslash in front says that the name has escapes, and a * that the file was read as binary.
	plainEntry = regexp.MustCompile(`^\\?((?:[\w-]+:)?[[:xdigit:]]+)(?:\s+\*?(.*))?$`)
	webPage    = regexp.MustCompile(`(?i)^\s*<|<html`)
)

// ParseList reads the lines of sha256sum and of BSD's sha256, and passes over the rest, such as comments and
// a PGP wrapper, whose signature it does not check. Its errors quote nothing.
func ParseList(text string) (List, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, err
	}
	if webPage.MatchString(text) {
		return nil, errors.New("it is a web page, not a list of checksums")
	}
	text, _, _ = strings.Cut(text, "-----BEGIN PGP SIGNATURE-----")
	list := List{}
	for line := range strings.SplitSeq(textfile.TrimLines(text), "\n") {
		name, digest := "", ""
		if m := taggedEntry.FindStringSubmatch(line); m != nil {
			name, digest = m[1], line
		} else if m := plainEntry.FindStringSubmatch(line); m != nil {
			name, digest = m[2], m[1]
		}
		if sum, err := Parse(digest); err == nil {
			name = cleanName(name)
			list[name] = append(list[name], sum)
		}
	}
	if len(list) == 0 {
		return nil, errors.New("it has no line with a checksum")
	}
	return list, nil
}

func cleanName(name string) string {
	if name == "" || name == "-" || name == "stdin" {
		return ""
	}
	return path.Clean(strings.ReplaceAll(name, `\`, "/"))
}

// Find returns the strongest checksum of the file at a path with slashes. The entry that has most of the path's end
// counts, then one of that name in any folder, and last a hash that stands alone.
func (l List) Find(file string) (Sum, error) {
	var best string
	var sameName []Sum
	for _, name := range l.Names() {
		if strings.HasSuffix("/"+file, "/"+name) && len(name) > len(best) {
			best = name
		}
		if path.Base(name) == path.Base(file) {
			sameName = append(sameName, l[name]...)
		}
	}
	sums := l[best]
	if best == "" && len(sameName) > 0 {
		sums = sameName
	} else if best == "" && len(l) > 1 || len(sums) == 0 {
		return Sum{}, fmt.Errorf("it has no entry for %q, only for %.1000s", path.Base(file), problem.Choices(l.Names()))
	}
	strongest := slices.MaxFunc(sums, func(a, b Sum) int { return len(a.Hex) - len(b.Hex) })
	if slices.ContainsFunc(sums, func(s Sum) bool { return s.Algorithm == strongest.Algorithm && s != strongest }) {
		return Sum{}, fmt.Errorf("it has several different checksums for %q", path.Base(file))
	}
	return strongest, nil
}

// Names returns the files that the list names, in order.
func (l List) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(name string) bool { return name == "" })
}
