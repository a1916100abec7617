package ha

import (
	"reflect"
	"regexp"
	"testing"
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9][\w-]*$`)

func FuzzAMarkSurvivesWhatFollowsIt(f *testing.F) {
	f.Add("prod", "pve-1", 120, "pve-k8s/v1 ha=forged&claim=%zz")
	f.Fuzz(func(t *testing.T, group, host string, vm int, added string) {
		parseMark(added)
		if !plainName.MatchString(group) || !plainName.MatchString(host) {
			return // Proxmox takes no other names for groups and hosts.
		}
		want := entryMark{group: group, claim: "abc", vm: vm, order: []string{host, "pve2"}}
		if got := parseMark(want.String() + " " + added); !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v came back as %+v", want, got)
		}
	})
}
