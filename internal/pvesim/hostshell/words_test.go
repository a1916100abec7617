package hostshell

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestQuotesAreRemovedAsAShellDoes(t *testing.T) {
	got, err := splitWords(` 'ceph'  a\ b "c\"\d" '' e#'$f'` + "\t\\\n")
	if want := []string{"ceph", "a b", `c"\d`, "", "e#$f"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatAShellWouldActOnIsRefused(t *testing.T) {
	for _, line := range []string{"a; b", "a | b", `a "$b"`, "a `b`", "a *", "a #b", "a\nb", "a >b", "a 'b"} {
		if words, err := splitWords(line); err == nil {
			t.Errorf("%q became %q", line, words)
		}
	}
}

func TestAnyQuotedTextIsOneWord(t *testing.T) {
	const alphabet = "a '\"\\$`;*\n#"
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text := make([]byte, random.IntN(8))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		line := "'" + strings.ReplaceAll(string(text), "'", `'\''`) + "'"
		if got, err := splitWords(line); err != nil || !slices.Equal(got, []string{string(text)}) {
			t.Fatalf("%q became %q, %v", line, got, err)
		}
	}
}
