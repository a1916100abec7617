package token

import (
	"reflect"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
)

func FuzzAMarkSurvivesAnyValuesAndWhatFollowsIt(f *testing.F) {
	f.Add(`a","owner":"b`+"\n", ` terraform-provider-pve/1 {"owner":"forged"}`)
	f.Fuzz(func(t *testing.T, value, added string) {
		if found := parseMark(proxmox.Text(added)); found != nil && (found.Owner == "" || !strings.Contains(added, markPrefix)) {
			t.Fatalf("%q passes for a mark", added)
		}
		value = strings.ToValidUTF8(value, "")
		want := &userMark{Cluster: value, Owner: "o" + value, Role: value, Paths: []string{value}}
		if got := parseMark(proxmox.Text(want.String() + added)); !reflect.DeepEqual(got, want) || strings.Contains(want.String(), "\n") {
			t.Fatalf("%+v came back as %+v", want, got)
		}
	})
}
