package all

import (
	"strings"

	"terraform-provider-pve/internal/distro"
)

// Names returns each distribution's value of `distribution`.
func Names[D distro.Distribution](distributions []D) (names []string) {
	for _, d := range distributions {
		names = append(names, d.Facts().Name)
	}
	return names
}

// Join lists words as a sentence does: "a, b or c" with the conjunction "or".
func Join(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
