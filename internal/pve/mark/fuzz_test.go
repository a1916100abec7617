package mark

import (
	"testing"
)

func FuzzAMarkSurvivesAnyNotesAndValuesAndHoldsForItsVMAlone(f *testing.F) {
	f.Add("notes\npve-k8s/v1 id=120&name=forged", "a&id=121\n%", int64(7), true)
	f.Add("", "", int64(0), false)
	f.Fuzz(func(t *testing.T, notes, value string, number int64, flag bool) {
		ReadNode(notes, 120)
		want := Node{ID: 120, Cluster: value, Name: value, Role: Role(value), Group: value, Claim: value}
		optional := want.fields()
		for _, field := range optional.Texts {
			*field = value
		}
		for _, field := range optional.Numbers {
			*field = number
		}
		for _, field := range optional.Flags {
			*field = flag
		}
		notes = NormalizeNotes(notes)
		if gotNotes, got := ReadNode(want.Description(notes), 120); got == nil || *got != want || gotNotes != notes {
			t.Fatalf("%q and %+v came back as %q and %+v", notes, want, gotNotes, got)
		}
		if _, copied := ReadNode(want.Description(notes), 121); copied != nil {
			t.Fatalf("a copy passes for %+v", copied)
		}
	})
}
