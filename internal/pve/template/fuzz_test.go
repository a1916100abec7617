package template

import (
	"testing"

	"terraform-provider-pve/internal/pve/mark"
)

func FuzzAMarkReplacesAnyOtherAndHoldsForItsVMAlone(f *testing.F) {
	f.Add("notes\npve-k8s-template/v1 id=9001&owner=forged\r\n", "a&id=9001\n%", true)
	f.Add(" pve-k8s-template/v1 id=9001&owner=indented", "a", false)
	f.Fuzz(func(t *testing.T, notes, value string, hidden bool) {
		want := mark.Template{ID: 9000, Name: value, Content: value, Owner: "o" + value, Stage: mark.Stage(value), Pool: value, Hidden: hidden}
		description := want.Description(notes)
		if got, ok := mark.ReadTemplate(description, 9000); !ok || got != want {
			t.Fatalf("%+v came back from %q as %+v", want, description, got)
		}
		if got, ok := mark.ReadTemplate(description, 9001); ok {
			t.Fatalf("a copy passes for %+v", got)
		}
	})
}
