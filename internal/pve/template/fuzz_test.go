package template

import (
	"testing"
)

func FuzzAMarkReplacesAnyOtherAndHoldsForItsVMAlone(f *testing.F) {
	f.Add("notes\npve-k8s-template/v1 id=9001&owner=forged\r\n", "a&id=9001\n%", true)
	f.Add(" pve-k8s-template/v1 id=9001&owner=indented", "a", false)
	f.Fuzz(func(t *testing.T, notes, value string, hidden bool) {
		want := Mark{ID: 9000, Name: value, Content: value, Owner: "o" + value, Stage: Stage(value), Pool: value, Hidden: hidden}
		description := want.in(notes)
		if got, ok := ReadMark(description, 9000); !ok || got != want {
			t.Fatalf("%+v came back from %q as %+v", want, description, got)
		}
		if got, ok := ReadMark(description, 9001); ok {
			t.Fatalf("a copy passes for %+v", got)
		}
	})
}
