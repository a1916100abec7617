package yamltext

import "testing"

func TestWhatAPasteLeavesIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\na: b\n```\n": " Line 1 is a Markdown fence: remove it.",
		"a:\n  b:\u00a0c\n":    " Line 2 has a no-break space: type a plain one in its place.",
		"a: |\n  ```\nb: [\n":  "",
	} {
		if got := PasteHint(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
