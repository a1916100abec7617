package problem

import (
	"errors"
	"slices"
	"strings"
)

// Unknown lists the attributes whose values a check cannot go by, as Problem.Attribute spells them.
type Unknown []string

// Has tells whether any of the attributes is unknown, in whole or in part.
func (u Unknown) Has(attributes ...string) bool {
	return slices.ContainsFunc(u, func(unknown string) bool {
		return slices.ContainsFunc(attributes, func(attribute string) bool { return Overlap(unknown, attribute) })
	})
}

// Overlap tells whether one attribute is the other, or lies within it.
func Overlap(a, b string) bool { return within(a, b) || within(b, a) }

func within(inner, outer string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// DropProblems drops the problems with unknown attributes, which were checked as if they were unset.
func (u Unknown) DropProblems(err error) error {
	return errors.Join(slices.DeleteFunc(Parts(err), func(part error) bool {
		p, ok := errors.AsType[*Problem](part)
		return ok && u.Has(p.Attribute)
	})...)
}

// Blamed returns the attributes that err finds fault with. Later checks can no more go by them than by unknown ones.
func Blamed(err error) (blamed Unknown) {
	for _, part := range Parts(err) {
		if p, ok := errors.AsType[*Problem](part); ok && p.Attribute != "" {
			blamed = append(blamed, p.Attribute)
		}
	}
	return blamed
}
