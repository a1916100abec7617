package input

import (
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
)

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
