package pool

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
)

func TestACommentIsTheSameAfterProxmoxHasRewrittenIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "0", " ", ":", "é", "%41", "%20", "%2541", "%3a", "\n"}
	for range 2000 {
		var written string
		for range random.IntN(6) {
			written += pieces[random.IntN(len(pieces))]
		}
		for stored, rewrites := written, 0; rewrites < 3; rewrites++ {
			if stored = strings.Trim(stored, " "); stored == "0" {
				stored = ""
			}
			stored, _ = url.PathUnescape(stored)
			if !SameComment(written, stored) {
				t.Fatalf("%q differs from %q", written, stored)
			}
		}
		if SameComment(written, written+"x") {
			t.Fatalf("an edit of %q goes unseen", written)
		}
	}
}
